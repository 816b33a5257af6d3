"""What else a cath lab films, for which there are no public pictures: drawn, to be laid over real empty chests.

They only ever teach the networks what is no artery.
"""

import cv2
import numpy as np

from angionode_coronary.images import WORKING_SIZE, Image, wide_blur


def _blank() -> Image:
    return np.zeros((WORKING_SIZE, WORKING_SIZE), np.float32)


def _line(points: Image, width: float, depth: float) -> Image:
    mask = cv2.polylines(_blank(), [np.rint(points).astype(np.int32)], False, (1,), max(round(width), 1))
    return depth * cv2.GaussianBlur(mask, (0, 0), 0.6 + width / 6)


def _wandering(start: Image, length: int, rng: np.random.Generator) -> Image:
    heading = rng.uniform(0, 3.2) + np.cumsum(np.cumsum(rng.normal(0, 0.0003, length)) + rng.normal(0, 0.003))
    return start + np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)


def intervention(rng: np.random.Generator) -> Image:
    """The attenuation of a catheter and a wire, often with an inflated balloon."""
    tip = rng.uniform(100, 280, 2)
    catheter = _wandering(np.zeros(2), 300, rng) * (1, -1) + tip
    wire = _wandering(tip, int(rng.integers(200, 420)), rng)
    shadow = (
        _line(catheter, rng.uniform(6, 11), rng.uniform(0.1, 0.35)) + _line(wire, 1, 0.15) + _line(wire[-60:], 2, 0.5)
    )
    start = rng.integers(10, 110)
    balloon = _line(wire[start : start + rng.integers(35, 110)], rng.uniform(8, 17), rng.uniform(0.15, 0.5))
    return shadow + balloon * (rng.random() < 0.75)


def chamber(rng: np.random.Generator) -> Image:
    """The attenuation of a pigtail catheter in a filled ventricle or aortic root."""
    centre, axes = rng.uniform(200, 320, 2), (rng.uniform(160, 330), rng.uniform(110, 200))
    body = _blank()
    cv2.ellipse(body, (tuple(centre), axes, rng.uniform(20, 70)), (1,), -1)
    ragged = wide_blur(body, 14) + 4 * wide_blur(rng.standard_normal(body.shape, np.float32), 10) > 0.5
    filled = np.sqrt(cv2.distanceTransform(ragged.astype(np.uint8), cv2.DIST_L2, 3))
    outflow = _wandering(np.zeros(2), 350, rng) * (1, -1) + centre
    loop = centre + 14 * np.column_stack([np.cos(turn := np.linspace(0, 6.5, 30)) - 1, np.sin(turn)])
    contrast = np.maximum(filled / filled.max(), _line(outflow, rng.uniform(60, 100), 0.6))
    return rng.uniform(0.3, 0.8) * contrast + _line(np.vstack([outflow[::-1], loop]), 6, 0.3)


def hardware(centre: Image, rng: np.random.Generator) -> Image:
    """The attenuation of one thing that patients wear, near an (x, y): a lead, a clip, a stud or a wire loop."""
    kind, depth = rng.integers(4), rng.uniform(0.25, 1.2)
    if kind == 0:
        lead = _wandering(np.zeros(2), 900, rng)
        return _line(lead - lead[450] + centre, rng.uniform(1.5, 6), min(depth, 0.7))
    turn = np.linspace(0, 2 * np.pi, 40)
    if kind == 1:  # the spring and jaws of an ECG clip
        outline = rng.normal(0, 22, (7, 2))
    else:
        axes = rng.uniform(6, 26) * np.array([1, rng.uniform(0.4, 1)]) * (1 if kind == 2 else 2)
        outline = (
            np.column_stack([np.cos(turn), np.sin(turn)])
            * axes
            @ cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1)[:, :2]
        )
    tail = _wandering(outline[0], int(rng.integers(10, 250)), rng)
    return np.maximum(
        _line(outline + centre, rng.uniform(2, 7), depth), _line(tail + centre, rng.uniform(2, 4), depth / 2)
    )
