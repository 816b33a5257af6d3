"""A catheter's outer width, from a clean stretch of it."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares

from angionode_coronary import curves
from angionode_coronary.calibration.parameters import CATHETER
from angionode_coronary.images import Image
from angionode_coronary.qca.sections import fit_sections

BORE = 0.75
"""A catheter's inner diameter as a share of its outer one."""
FINE = 0.125
"""The spacing of the model's samples, in working pixels."""


@dataclass(frozen=True, eq=False)
class Stretch:
    """(n, 2) points on a catheter's axis and its `width`, in pixels; and its attenuation for each working pixel."""

    points: Image
    width: float
    density: float


def _centred(image: Image, points: Image, scale: float) -> Image:
    for _ in range(2):
        normals = curves.normals(points)
        offsets = fit_sections(image, points, normals, np.full(len(points), 5 * scale), scale, searching=True).offset
        points = curves.resample(curves.smooth(points + curves.running_median(offsets, 4)[:, None] * normals, 4), scale)
    return points


def _mean_section(image: Image, points: Image, places: Image) -> Image:
    columns, rows = (points[:, None] + curves.normals(points)[:, None] * places[:, None]).astype(np.float32).T
    values = np.sort(cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), axis=1)
    return values[:, len(points) // 8 : -(len(points) // 8)].mean(axis=1)


def _fit_width(places: Image, section: Image, radius: float) -> tuple[float, float, float]:
    """The outer diameter, density and misfit of the blurred tube, on a smooth ground, that explains a section best.

    The tube is solid, as a catheter full of contrast nearly is, unless one with a paler bore fits far better.
    """
    x = np.arange(-40, 40 + FINE / 2, FINE)
    background = np.vander(places / places.max(), 3)

    def shadow(outer: float, blur: float, centre: float) -> Image:
        ratio = np.clip(np.append(x - FINE / 2, x[-1] + FINE / 2) / outer, -1, 1)
        chords = np.diff(outer**2 * (np.arcsin(ratio) + ratio * np.sqrt(1 - ratio**2))) / FINE
        return np.interp(places - centre, x, cv2.GaussianBlur(chords[None], (129, 1), blur / FINE)[0])

    def solve(guess: Image, bore: bool) -> tuple[Image, Image]:
        outer, blur, centre = guess
        terms = np.column_stack([*(shadow(outer * s, blur, centre) for s in (1, BORE)[: 1 + bore]), background])
        weights = np.linalg.lstsq(terms, section)[0]
        return terms @ weights - section, weights

    bounds = (0.6 * radius, 0.35, -2), (1.5 * radius, 2.6, 2)
    solid, hollow = (
        least_squares(lambda guess, b=bore: 100 * solve(guess, b)[0], (radius, 0.9, 0), bounds=bounds, xtol=1e-3)  # type: ignore[misc]
        for bore in (False, True)
    )
    paler = solve(hollow.x, True)[1][1] < 0
    best = hollow if paler and hollow.cost < solid.cost / 4 else solid
    misfit, weights = solve(best.x, best is hollow)
    return 2 * float(best.x[0]), float(weights[0] + (best is hollow) * weights[1] * BORE**2), float(misfit.std())


def clean_stretch(image: Image, course: Image, scale: float, usable: Image | None = None) -> Stretch | None:
    """The longest part of a rough `course` that is an even tube; None if no part is.

    Args:
        image: The frame's `attenuation`.
        course: (n, 2) points in the frame's pixels, one working pixel apart.
        scale: The frame's pixels in one working pixel.
        usable: A boolean mask of the frame's size, outside which nothing is measured.
    """
    if len(course) < CATHETER.shortest:
        return None
    points = _centred(image, course, scale)
    sections = fit_sections(image, points, curves.normals(points), np.full(len(points), 5.5 * scale), scale)
    radii, density, fit = (
        curves.running_median(v, 3) for v in (sections.radius / scale, sections.density, sections.fit)
    )
    sound = (fit > CATHETER.least_fit) & (density > 0) & (True if usable is None else curves.values_at(usable, points))
    best, radius = slice(0, 0), 0.0
    for usual in np.geomspace(*CATHETER.widths, 30) / 2:
        for part in curves.stretches(sound & (np.abs(radii / usual - 1) < CATHETER.evenness)):
            if part.stop - part.start > best.stop - best.start:
                best, radius = part, float(np.median(radii[part]))
    if best.stop - best.start < CATHETER.shortest:
        return None
    points = points[best][2:-2][: CATHETER.longest]
    places = np.arange(-radius - 6, radius + 6.1, 0.5)
    width, mean_density, misfit = _fit_width(places, _mean_section(image, points, places * scale), radius)
    believable = (
        misfit < CATHETER.worst_misfit * mean_density * width and CATHETER.widths[0] <= width <= CATHETER.widths[1]
    )
    return Stretch(points, width * scale, mean_density) if believable else None
