"""The coronary analysis, as the node calls it."""

from collections.abc import Mapping
from typing import Any, ClassVar

import cv2
import numpy as np

from angionode.plugin import Code, Demo, Findings, Observation, Plugin, Region, Run, Skip
from angionode_coronary.frames.choose import choose
from angionode_coronary.frames.plot import plot_choice
from angionode_coronary.models import Models
from angionode_coronary.vessels.mask import vessel_mask
from angionode_coronary.vessels.network import DetailNetwork
from angionode_coronary.working import to_bytes, working_frame

ARTERY = Code("41801008", "SCT", "Coronary artery")
PROCEDURE = Code("33367005", "SCT", "Coronary Arteriography")


class CoronaryPlugin(Plugin):
    blank_summary: ClassVar[Mapping[str, Any]] = {"key_frames": []}

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        models = Models()
        self._detail = DetailNetwork(models.path("detail"))
        self.version = models.version

    def analyze(self, run: Run) -> Findings | Skip:
        choice = choose(run)
        frame = run.frames[choice.frames[0]]
        working = working_frame(frame, run.field)
        mask = working.mask_to_source(vessel_mask(self._detail(working.image).probability, working.field))
        if mask.mean() < 0.01:
            return Skip("no contrast-filled vessel in any frame")
        picture = cv2.cvtColor(to_bytes(frame, run.field), cv2.COLOR_GRAY2RGB)
        picture[mask] = 0.6 * picture[mask] + (100, 0, 0)
        region = Region("Coronary arteries", ARTERY, mask, (255, 0, 0))
        return Findings(
            choice.frames[0],
            PROCEDURE,
            (region,),
            (Observation(region.label, ARTERY, region=region),),
            picture,
            {"key_frames": [index + 1 for index in choice.frames]},
            {"vessels": mask.astype(np.uint8) * 255, "frames": plot_choice(choice)},
        )

    @staticmethod
    def demo() -> Demo:
        from angionode_coronary.phantom import injection

        return Demo(injection(), {}, "Sending a drawn run. Name a DICOM file to see a real one.")
