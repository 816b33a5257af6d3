"""A view as a cine: round vessels that fill with contrast and beat, before a drawn chest."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import expit

from angionode_coronary import curves
from angionode_coronary.demo.views import CATHETER_WIDTH, Points, View
from angionode_coronary.images import WORKING_SIZE, Image

FRAME_RATE, BEAT = 15, 12
"""Frames in a second, and in a heartbeat."""
DENSITY, FLOW = 0.036, 55
"""The contrast's attenuation for each pixel of depth, and the pixels that it flows from one frame to the next."""
SHAPE, PAD = (WORKING_SIZE, WORKING_SIZE), 40
_ROWS, _COLUMNS = np.indices(SHAPE, np.float32)


def _spline(points: Points) -> Image:
    along = curves.arc_length(np.array(points, float))
    curve = make_interp_spline(along, points, min(3, len(points) - 1))
    return curves.resample(curve(np.linspace(0, along[-1], 200)), 1)


def tube_depth(points: Image, radii: Image) -> Image:
    """The path through a round tube at each pixel of a frame. Its (n, 2) `points` are about a pixel apart."""
    depth = np.zeros(np.add(SHAPE, 2 * PAD), np.float32)
    for (x, y), radius in zip(np.clip(points, -20, WORKING_SIZE + 20) + PAD, radii, strict=True):
        reach = int(radius) + 2
        rows, columns = np.arange(int(y) - reach, int(y) + reach + 1), np.arange(int(x) - reach, int(x) + reach + 1)
        away = np.hypot(rows[:, None] - y, columns - x)
        chords = sum(np.sqrt(np.maximum(radius**2 - (away + part) ** 2, 0)) for part in (-1 / 3, 0, 1 / 3)) * (2 / 3)
        window = depth[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        np.maximum(window, chords, out=window)
    return depth[PAD:-PAD, PAD:-PAD]


def _twigs(points: Image, radii: Image, count: int, rng: np.random.Generator) -> Iterator[tuple[Image, Image]]:
    for start in (rng.uniform(0.25, 0.95, count) * len(points)).astype(int):
        length, radius = rng.integers(35, 85), min(0.7 * float(radii[start]), rng.uniform(1.4, 2.1))
        heading = np.arctan2(*(points[start] - points[start - 6])[::-1]) + rng.choice([-1, 1]) * rng.uniform(0.5, 1)
        headings = heading + 1.6 * curves.smooth(rng.standard_normal(length + 40), 5)[20:-20]
        twig = points[start] + np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        yield twig, np.linspace(radius, 0.7, length)


def courses(view: View, rng: np.random.Generator) -> list[tuple[Image, Image]]:
    """The points and radii of each of the view's vessels in order, and then of their twigs."""
    vessels: list[tuple[Image, Image]] = []
    twigs: list[tuple[Image, Image]] = []
    for index, vessel in enumerate(view.vessels):
        points = _spline(vessel.points)
        along, radii = np.linspace(0, 1, len(points)), np.linspace(*vessel.widths, len(points)) / 2
        wander = curves.smooth(rng.standard_normal((len(points) + 60, 2)), 7)[30:-30]
        points = curves.smooth(points + wander * (along * 42 / radii)[:, None], 2)
        radii *= 1 + 0.14 * curves.smooth(rng.standard_normal(len(points) + 40), 5)[20:-20]
        twigs += _twigs(points, radii, vessel.twigs, rng)
        for stenosis in (each for each in view.stenoses if each.vessel == index):
            away = np.arange(len(points)) - np.hypot(*(points - stenosis.point).T).argmin()
            radii *= 1 - stenosis.percent / 200 * (1 + np.cos(np.pi * np.clip(2 * away / stenosis.length, -1, 1)))
        vessels.append((points, radii))
    return vessels + twigs


def _tree(view: View, rng: np.random.Generator) -> tuple[Image, Image]:
    """The depth of contrast at each pixel, and how far it has flowed to get there."""
    depth, flowed = np.zeros(SHAPE, np.float32), np.full(SHAPE, 1e3, np.float32)
    for points, radii in courses(view, rng):
        own = tube_depth(points, radii)
        start = float(curves.values_at(flowed, points[:1])[0]) % 1e3
        away = np.hypot(_COLUMNS - points[0, 0], _ROWS - points[0, 1])
        # Vessels that cross add up, and a branch shares its first pixels with its parent.
        depth += own - np.minimum(depth, own) * np.clip(2.2 - away / 16, 0, 1)
        flowed = np.where(cv2.dilate(own, np.ones((9, 9))) > 0, np.minimum(flowed, start + 1.1 * away), flowed)
    return depth, flowed


def _cloud(rng: np.random.Generator, size: float) -> Image:
    """Noise with a deviation of about 1, in blobs of this size."""
    cells = round(WORKING_SIZE / size)
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), SHAPE, interpolation=cv2.INTER_CUBIC)


def _chest(view: View, rng: np.random.Generator) -> Image:
    """The attenuation of heart, diaphragm, spine, ribs and lung."""
    x, y = _COLUMNS + 3 * _cloud(rng, 90), _ROWS + 3 * _cloud(rng, 90)
    heart = expit((1 - np.hypot((x - 190) / 305, (y - 330) / 290)) * 28)
    below = y - view.diaphragm[1] - (x - view.diaphragm[0]) ** 2 / 750
    diaphragm = expit(below / 3) * (0.13 + np.clip(below, 0, 200) / 1500)
    level, across = (y + 0.05 * x) / 104 % 1, np.abs(x - view.spine)
    body = expit((58 - 7 * np.sin(np.pi * level) - across) / 2.5)
    plates = np.exp(-(((level - 0.12) / 0.03) ** 2)) + np.exp(-(((level - 0.88) / 0.03) ** 2))
    spine = body * (0.08 + 0.05 * expit((0.39 - np.abs(level - 0.5)) * 60) + 0.03 * plates + 0.012 * _cloud(rng, 12))
    rib = np.abs((y - 0.42 * across - across**2 / 2200) / 118 % 1 - 0.5)
    ribs = expit((0.17 - rib) * 70) * (0.028 + 0.1 * rib) * (1 - body)
    lung = (0.012 * _cloud(rng, 11) + 0.02 * _cloud(rng, 26)) * (1.2 - 0.7 * heart)
    return 0.2 * heart + diaphragm + spine + ribs + lung + 0.025 * _cloud(rng, 110)


def cine(view: View, count: int = 36, seed: int = 0) -> Image:
    """(count, 512, 512) 8-bit frames: five with no contrast, then the injection, and the start of the washout."""
    rng = np.random.default_rng(seed)
    (depth, flowed), chest, course = _tree(view, rng), _chest(view, rng), _spline(view.catheter)
    catheter = tube_depth(course, np.full(len(course), CATHETER_WIDTH / 2))
    blush = cv2.GaussianBlur(np.clip(depth, 0, 2) * np.clip(flowed / 200, 0, 1), (0, 0), 14)
    sinus = cv2.GaussianBlur(tube_depth(course[-14:], np.full(14, 17)), (0, 0), 6) * (0.1 + 0.03 * _cloud(rng, 14))
    margin = np.minimum(np.minimum(_ROWS, _COLUMNS), WORKING_SIZE - 1 - np.maximum(_ROWS, _COLUMNS))
    exposure = 205 * (1 - 0.16 * (np.hypot(_ROWS - 256, _COLUMNS - 256) / 360) ** 2) * expit((margin - 5) / 1.2)
    frames = np.empty((count, *SHAPE), np.uint8)
    for index in range(count):
        front, squeeze = FLOW * (index - 4.5), np.sin(np.pi * index / BEAT) ** 4
        filled = expit((front - flowed) / 22) * (1 - 0.8 * expit((front - FLOW * (count - 9) - flowed) / 50))
        arteries = depth * filled + sinus * filled.max() + 0.9 * blush * np.clip(front / 900, 0, 1)
        beat = cv2.getRotationMatrix2D((230, 250), 2.5 * squeeze, 1 - 0.055 * squeeze)
        beat[1, 2] += 6 * squeeze
        with_its_tip = np.column_stack([np.eye(2), beat @ (*course[-1], 1) - course[-1]])
        tube = cv2.warpAffine(catheter, with_its_tip, SHAPE) * (1 if front > -FLOW else 0.7)
        moving = np.maximum(cv2.warpAffine(arteries, beat, SHAPE), tube)
        passed = cv2.GaussianBlur(np.exp(-chest - DENSITY * moving), (0, 0), 0.85)
        noise = cv2.GaussianBlur(rng.standard_normal(SHAPE, np.float32), (0, 0), 0.65)
        frames[index] = np.clip(exposure * passed + 0.5 * np.sqrt(exposure * passed) * noise, 0, 255)
    return frames
