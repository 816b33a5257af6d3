"""The runs that the benchmark times."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pydicom import uid

from angionode.plugin import open_run
from angionode_coronary.phantom import injection
from angionode_coronary.research import datasets
from tests.support.files import xa


@dataclass(frozen=True)
class Case:
    count: int
    side: int
    compressed: bool = False

    def __str__(self):
        frames = "1 frame" if self.count == 1 else f"{self.count} frames"
        return f"{frames}, {self.side}{', JPEG Lossless' if self.compressed else ''}"


class Source:
    """A DICOM run, a folder of frames, or with no path a drawn run, for which the gate must be off."""

    def __init__(self, path: Path | None):
        self.options = {} if path else {"gate": False}
        if path and path.is_dir():
            self._frames = [datasets.read_grey(each) for each in datasets.pictures_in(path)]
        else:
            self._frames = open_run(path).frames if path else injection(90)

    def frames(self, case):
        """Stretched in time and size. Enlarged frames get noise, or they would compress and decode too well."""
        places = np.linspace(0, len(self._frames) - 1, case.count) if case.count > 1 else [0.6 * len(self._frames)]
        rng, made = np.random.default_rng(0), {}
        for index in set(map(int, places)):
            frame = cv2.resize(self._frames[index], (case.side, case.side))
            if case.side > len(self._frames[index]):
                frame = np.clip(frame + 2 * rng.standard_normal(frame.shape, np.float32), 0, 255).astype(np.uint8)
            made[index] = frame
        return np.stack([made[int(place)] for place in places])

    def dataset(self, case):
        return xa(self.frames(case), uid.JPEGLosslessSV1 if case.compressed else uid.ExplicitVRLittleEndian)
