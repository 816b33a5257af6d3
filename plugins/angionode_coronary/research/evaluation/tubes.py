"""Simulated round vessels of known size, to be laid over real frames that hold no contrast."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.images import WORKING_SIZE, Image, Mask, resize

MM_PER_PIXEL = 0.24
FINE = 3


@dataclass(frozen=True)
class Tube:
    """Points one pixel apart, and the radius at each in pixels."""

    points: Image
    radii: Image


def _course(start: Image, heading: float, length: int, rng: np.random.Generator) -> Image:
    along = np.arange(length)
    bend = rng.uniform(0.2, 0.6) * np.sin(along / rng.uniform(35, 70) + (phase := rng.uniform(0, 7))) - 0.3 * np.sin(
        phase
    )
    return start + np.cumsum(np.column_stack([np.cos(heading + bend), np.sin(heading + bend)]), axis=0)


def narrowed_tube(rng: np.random.Generator) -> tuple[Tube, float, float]:
    """A curved tube of 2.4-4.2 mm narrowed by 20-72% half way along, its MLD in millimetres, and that percentage."""
    diameter, percent, half_length = rng.uniform(2.4, 4.2), rng.uniform(20, 72), rng.uniform(3, 7) / MM_PER_PIXEL
    points = _course(np.zeros(2), rng.uniform(0, 7), 241, rng)
    dip = 0.5 + 0.5 * np.cos(np.pi * np.clip((np.arange(241) - 120) / half_length, -1, 1))
    radii = diameter / 2 / MM_PER_PIXEL * (1 - percent / 100 * dip)
    return Tube(points - points[120] + rng.uniform(200, 312, 2), radii), diameter * (1 - percent / 100), percent


def healthy_tree(rng: np.random.Generator) -> list[Tube]:
    """A trunk that tapers and steps down by Murray's law at each of three branches, and a vessel that crosses them."""
    heading = rng.uniform(0.5, 1.1)
    points = _course(rng.uniform(70, 130, 2), heading, 400, rng)
    radii = rng.uniform(3.2, 4.4) / 2 / MM_PER_PIXEL * np.linspace(1, 0.7, 400)
    tubes = []
    for fork in np.array([80, 180, 280]) + rng.integers(-25, 25, 3):
        share = rng.uniform(0.5, 0.8)
        direction = np.arctan2(*(points[fork + 1] - points[fork])[::-1]) + rng.choice([-1, 1]) * rng.uniform(0.6, 1.2)
        tubes.append(Tube(_course(points[fork], direction, 170, rng), share * radii[fork] * np.linspace(1, 0.45, 170)))
        radii[fork:] *= (1 - share**3) ** (1 / 3)
    crossing = _course(np.zeros(2), heading + rng.uniform(0.8, 2.3), 300, rng)
    tubes.append(Tube(crossing - crossing[150] + points[rng.integers(100, 300)], np.linspace(5.5, 3, 300)))
    return [Tube(points, curves.smooth(radii, 4)), *tubes]


def _depth(tube: Tube) -> Image:
    """The path through the lumen for each pixel, from the distance to the nearest point of its axis."""
    size = FINE * WORKING_SIZE
    fine = curves.resample(np.column_stack([tube.points, tube.radii]), 0.5 / FINE)
    places = np.rint((fine[:, :2] + 0.5) * FINE - 0.5).astype(int)
    inside = ((places >= 0) & (places < size)).all(1)
    (columns, rows), fine = places[inside].T, fine[inside]
    axis = np.ones((size, size), np.uint8)
    axis[rows, columns] = 0
    distance, labels = cv2.distanceTransformWithLabels(axis, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    nearest = np.asarray(labels, int)
    table = np.zeros((nearest.max() + 1, 3))
    table[nearest[rows, columns]] = fine
    near = np.nonzero(distance < FINE * (tube.radii.max() + 1))
    x, y, radius = table[nearest[near]].T
    squared = ((near[1] + 0.5) / FINE - 0.5 - x) ** 2 + ((near[0] + 0.5) / FINE - 0.5 - y) ** 2
    depth = np.zeros((size, size), np.float32)
    depth[near] = 2 * np.sqrt(np.maximum(radius**2 - squared, 0))
    return resize(depth, (WORKING_SIZE, WORKING_SIZE))


def lumen(tubes: Sequence[Tube]) -> Mask:
    """The pixels that lie in any of the tubes."""
    return np.max([_depth(tube) for tube in tubes], axis=0) > 1.5


def radiograph(background: Image, joined: Sequence[Tube], crossing: Sequence[Tube], rng: np.random.Generator) -> Image:
    """Joined tubes share their lumen; crossing ones add to it. Blur is 0.6-1.3 pixels and noise 2-4 grey levels."""
    depth = np.max([_depth(tube) for tube in joined], axis=0) + sum(_depth(tube) for tube in crossing)
    passed = cv2.GaussianBlur(np.exp(-rng.uniform(0.025, 0.045) * depth), (0, 0), rng.uniform(0.6, 1.3))
    noise = rng.normal(0, rng.uniform(2, 4), background.shape)
    return np.clip(np.rint(background * passed + noise), 0, 255).astype(np.uint8)
