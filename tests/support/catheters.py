"""Simulated catheters of known width, and the artery that they enter, over real frames."""

import cv2
import numpy as np

from angionode.plugin import Run
from angionode_coronary import curves
from angionode_coronary.demo.drawing import tube_depth
from angionode_coronary.demo.views import RIGHT
from angionode_coronary.result import pictures_of
from tests.support.results import clean_result


def empty_frames(datasets):
    """The first frame of each cine, turned upside down, so that its own catheter lies far from the simulated one."""
    firsts = [min(folder.glob("*.jpg")) for folder in sorted((datasets / "cines").glob("p*"))]
    return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)[::-1] for path in firsts]


def _shadow(points, radius):
    """Exact, on a grid four times as fine, and by another method than the product's."""
    fine, axis = curves.resample(points, 0.1), np.ones((2048, 2048), np.uint8)
    axis[tuple(np.clip(np.rint(4 * fine[:, ::-1] + 1.5).astype(int), 0, 2047).T)] = 0
    away = cv2.distanceTransform(axis, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) / 4 + 0.06
    return [
        cv2.resize(2 * np.sqrt(np.maximum(r**2 - away**2, 0)), (512, 512), interpolation=cv2.INTER_AREA) for r in radius
    ]


def simulated_catheter(background, rng, bore=1.0, shown=True):
    """A run of four frames, its result, and the catheter's width: 6-12 pixels. `bore` is as dense as the wall at 1."""
    width, clean = rng.uniform(6, 12), clean_result(RIGHT)
    heading = -np.pi / 2 + rng.uniform(0, 0.7) + np.linspace(0, rng.uniform(-0.6, 0.6), 260)
    course = clean.ostium + np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
    outer, inner = _shadow(course[course[:, 1] >= 0], [width / 2, rng.uniform(0.68, 0.82) * width / 2])
    radii = cv2.distanceTransform(clean.vessels.view(np.uint8), cv2.DIST_L2, 3)
    artery = np.maximum(1.8 * radii, tube_depth(course[:2], np.full(2, 7)))
    depth = np.maximum(artery, shown * (outer - (1 - bore) * inner) / (1 - 0.56 * (1 - bore)))
    passed = cv2.GaussianBlur(np.exp(-rng.uniform(0.018, 0.04) * depth), (0, 0), rng.uniform(0.6, 1.3))
    frames = np.clip(background * passed + rng.normal(0, rng.uniform(2, 4), (4, 512, 512)), 0, 255).astype(np.uint8)
    run = Run(frames, (512, 512), 15)
    return run, clean.model_copy(update={"key_frames": (2,), "pictures": pictures_of(run, [2])}), width
