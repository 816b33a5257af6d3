"""The networks on a key frame and on the frames that support it, with everything laid over the key frame."""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

import numpy as np

from angionode.plugin import Run, usable_cores
from angionode_coronary.frames import gate
from angionode_coronary.frames.choose import Choice, supporting_frames
from angionode_coronary.frames.following import follow
from angionode_coronary.images import Mask, Plane, resize
from angionode_coronary.lesions.detector import Head, detect, detect_both_ways, load_detector
from angionode_coronary.lesions.sightings import Sightings, gather_sightings
from angionode_coronary.models import SIDE_BY_SIDE, Models
from angionode_coronary.parameters import FRAMES, VESSELS
from angionode_coronary.segments.anatomy import Anatomy, AnatomyNetwork
from angionode_coronary.vessels.hardware import find_hardware, still_pixels
from angionode_coronary.vessels.mask import vessel_mask
from angionode_coronary.vessels.network import VesselMaps, VesselNetwork
from angionode_coronary.vessels.preprocess import catheter_width
from angionode_coronary.working import WorkingFrame, working_frame


@dataclass(frozen=True, eq=False)
class FramePrediction:
    """One frame through the vessel and anatomy networks. `catheter` is six French in working pixels."""

    index: int
    frame: WorkingFrame
    catheter: float
    vessels: VesselMaps
    anatomy: Anatomy

    @property
    def objection(self) -> str | None:
        """The gate's reason not to read this frame, if it has one."""
        anatomy, field = self.anatomy, self.frame.field
        vessels = vessel_mask(self.vessels.probability, field & (anatomy.on_tree > VESSELS.on_tree))
        return gate.picture_objection(anatomy.filled, anatomy.contrast, vessels, field)


@dataclass(frozen=True, eq=False)
class Look:
    """A key frame, with what the other frames add. `hardware` is its working pixels that show a clip or a lead."""

    prediction: FramePrediction
    sightings: Sightings
    hardware: Mask


class FrameNetworks:
    """The vessel network, the anatomy network and the lesion detector, and the `threads` that they run on."""

    def __init__(self, models: Models) -> None:
        self._vessels = VesselNetwork(models.path("detail"))
        self.device = self._vessels.device
        self._anatomy = AnatomyNetwork(models.form_for(self.device, cpu="anatomy-int8", cuda="anatomy"))
        self._detector = load_detector(models, self.device)
        self.threads = ThreadPoolExecutor(min(SIDE_BY_SIDE, usable_cores()), "networks")

    def predict(self, run: Run, index: int, frame: WorkingFrame | None = None) -> FramePrediction:
        """Run the vessel and anatomy networks on the frame with this index, from 0. Give `frame` if it is at hand."""
        frame = frame or working_frame(run.frames[index], run.field)
        vessels = self._vessels(frame.image, frame.contrast)
        anatomy = self._anatomy(frame.image, vessels.probability, frame.contrast)
        return FramePrediction(index, frame, catheter_width(run.calibration, frame.scale), vessels, anatomy)

    def _read(self, frame: WorkingFrame, named: bool) -> tuple[Plane, Anatomy | None]:
        """The detector's maps, and perhaps the names. For those, its coarse vessel map spares the vessel network."""
        maps = detect(self._detector, frame.contrast)
        if not named:
            return maps, None
        return maps, self._anatomy(frame.image, resize(maps[Head.VESSEL], frame.image.shape), frame.contrast, views=1)

    def look_at_still(self, run: Run, index: int = 0) -> Look:
        """As `look`, with no other frame to average the detector's errors out: the frame is also read in a mirror."""
        frame = working_frame(run.frames[index], run.field)
        detected = self.threads.submit(detect_both_ways, self._detector, frame.contrast)
        prediction = self.threads.submit(self.predict, run, index, frame).result()
        maps = {index: detected.result()}
        motions = follow(index, {index: maps[index][Head.VESSEL]})
        return Look(prediction, gather_sightings(maps, motions), np.zeros_like(frame.field))

    def look(self, run: Run, choice: Choice, index: int, gated: bool) -> Look | str:
        """Read the key frame with this index and its supporting frames, or give the gate's objection to it."""
        if not (others := supporting_frames(run, choice, index)):
            look = self.look_at_still(run, index)
            return (look.prediction.objection if gated else None) or look
        others.sort(key=lambda other: (other not in choice.frames, -abs(other - index)))
        key = working_frame(run.frames[index], run.field)
        predicted = self.threads.submit(self.predict, run, index, key)
        frames = {index: key} | {
            other: working_frame(run.frames[other], run.field)
            for other in sorted({*others, *([] if choice.steady else [choice.emptiest])})  # a video decodes forwards
        }
        read = {i: self.threads.submit(self._read, frames[i], i in others[: FRAMES.named]) for i in (*others, index)}
        prediction = predicted.result()
        if gated and (objection := prediction.objection):
            wait([each for each in read.values() if not each.cancel()])
            return objection
        empty = None if choice.steady else frames[choice.emptiest].image
        still = still_pixels(key.image, [frames[other].image for other in others], empty)
        seen = (prediction.vessels.logits > 0) & key.field
        hardware = find_hardware(still, seen, prediction.anatomy.on_tree, not choice.steady)
        maps = {i: each.result()[0] for i, each in read.items()}
        motions = follow(index, {i: each[Head.VESSEL] for i, each in maps.items()})
        named = [(anatomy, motions[i]) for i, each in read.items() if (anatomy := each.result()[1])]
        prediction = replace(prediction, anatomy=prediction.anatomy.with_names_from(named))
        return Look(prediction, gather_sightings(maps, motions), hardware)
