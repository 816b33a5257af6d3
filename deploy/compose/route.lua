-- Forward each X-ray angiography instance to the node as soon as Orthanc has it.
function OnStoredInstance(id, tags)
  if tags["Modality"] == "XA" then
    SendToModality(id, "angionode")
  end
end
