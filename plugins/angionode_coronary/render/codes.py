"""The coded concepts of the SEG and the SRs."""

from pydicom.sr.codedict import codes

from angionode.plugin import Code
from angionode_coronary.arteries import Artery
from angionode_coronary.render.words import Placed
from angionode_coronary.segments.syntax import BY_ID


def _sct(name: str) -> Code:
    return Code(*getattr(codes.SCT, name)[:3])


def _dcm(name: str) -> Code:
    return Code(*getattr(codes.DCM, name)[:3])


PROCEDURE = _sct("CoronaryArteriography")
CORONARY_ARTERY = _sct("CoronaryArtery")
SIDES = {"left": _sct("LeftCoronaryArtery"), "right": _sct("RightCoronaryArtery")}
ARTERIES = {
    Artery.LEFT_MAIN: _sct("LeftMainCoronaryArtery"),
    Artery.LAD: _sct("LeftAnteriorDescendingCoronaryArtery"),
    Artery.CIRCUMFLEX: _sct("CircumflexCoronaryArtery"),
    Artery.MARGINAL: _sct("MarginalCoronaryArtery"),
    Artery.RCA: SIDES["right"],
    Artery.OTHER: CORONARY_ARTERY,
    # DICOM's subset of SNOMED CT has these two only by their numbers.
    Artery.DIAGONAL: Code("DIAGONAL", "99ANGIONODE", "Diagonal Coronary Artery"),
    Artery.RIGHT_BRANCH: Code("RPDA-RPL", "99ANGIONODE", "Right Posterior Descending or Posterolateral Artery"),
}
DOMINANCE = {
    "left": _sct("LeftCoronaryDominance"),
    "right": _sct("RightCoronaryDominance"),
    "undetermined": _sct("Undetermined"),
}
DOMINANCE_NAME = Code("DOMINANCE", "99ANGIONODE", "Coronary Dominance")

ABNORMAL, STENOSIS = _sct("MorphologicallyAbnormalStructure"), _sct("Stenosis")
SUSPICION = _dcm("SelectedRegion")
"""For a place that could not be measured: it claims no finding."""
COMMENT, CERTAINTY = _dcm("Comment"), _dcm("CertaintyOfFinding")
PERCENT_STENOSIS, LENGTH = _sct("LumenDiameterStenosis"), _sct("StenoticLesionLength")
DIAMETER, MINIMUM, RECONSTRUCTED = _sct("VesselLumenDiameter"), _sct("Minimum"), _dcm("Reconstructed")
MAXIMUM = _sct("Maximum")
REFERENCE_METHOD, CALIBRATION_METHOD = _dcm("ReferenceMethod"), _dcm("CalibrationMethod")
REFERENCES: dict[str, Code | str] = {
    "both sides": _dcm("InterpolatedLocalReference"),
    "proximal side": "Healthy lumen on the proximal side",
    "distal side": "Healthy lumen on the distal side",
    "one side": "Healthy lumen on one side",
    "branching law": "From the parent and sister vessels, by a branching law",
    "reader": "At the places that a reader chose",
}
CALIBRATIONS: dict[str | None, Code | str] = {
    "isocenter": _dcm("GeometricIsocenter"),
    "object": _dcm("GeometricNonIsocenter"),
    "catheter": _dcm("CalibrationObjectUsed"),
    "distance": _dcm("CalibrationObjectUsed"),
    "calibrated": "Pixel Spacing, as calibrated by the sending system",
    "given": "A pixel size given by the user",
    None: "None: lengths are in pixels",
}
PERCENT, MM, PIXELS = Code("%", "UCUM", "%"), Code("mm", "UCUM", "mm"), Code("{pixels}", "UCUM", "pixels")


def segment_code(name: str) -> Code:
    return Code(BY_ID[name].snomed, "SCT", BY_ID[name].meaning)


def site_code(lesion: Placed) -> Code:
    return segment_code(lesion.segment) if lesion.segment else ARTERIES[lesion.artery]
