"""Following a vessel from one point to another by its grey values alone."""

import cv2
import numpy as np
from skimage.graph import route_through_array

from angionode_coronary import curves
from angionode_coronary.images import Image
from angionode_coronary.qca.profile import Centreline, Profile, measure_profiles
from angionode_coronary.qca.sections import fit_sections

WIDEST = 45
"""In working pixels."""


def trace(image: Image, start: Image, end: Image, scale: float) -> Image:
    """The darkest way between two (x, y) points of an `attenuation` image, searched in a crop at half size."""
    cell = 2 * scale
    margin = max(0.6 * np.hypot(*(end - start)), WIDEST * scale)
    left, top = corner = np.maximum(np.minimum(start, end) - margin, 0).astype(int)
    right, bottom = (np.maximum(start, end) + margin).astype(int) + 1
    crop = cv2.resize(image[top:bottom, left:right], None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA)
    dark = cv2.morphologyEx(cv2.GaussianBlur(crop, (0, 0), 0.8), cv2.MORPH_TOPHAT, np.ones((WIDEST // 2 | 1,) * 2))
    stops = [
        np.clip((point - corner) // cell, 0, np.array(crop.shape[::-1]) - 1).astype(int)[::-1] for point in (start, end)
    ]
    vessel = max(float(cv2.dilate(dark, np.ones((5, 5)))[tuple(stop)]) for stop in stops) + 1e-6
    route, _ = route_through_array((np.minimum(dark / vessel, 1.2) + 0.1) ** -2.0, *map(tuple, stops))
    points = (np.array(route)[:, ::-1] + 0.5) * cell - 0.5 + corner
    return curves.resample(curves.smooth(np.vstack([points, points[-1:] + 1e-3]), 2), scale)


def _rough_radius(image: Image, points: Image, scale: float) -> float:
    """The window grows until the vessel's healthy part fits inside it."""
    chosen, normals = points[::3], curves.normals(points)[::3]
    best = (-1.0, 0.0)
    for expected in scale * np.array([3, 5, 8, 13, 20]):
        sections = fit_sections(image, chosen, normals, np.full(len(chosen), expected), 1.0, searching=True)
        radius = float(np.percentile(sections.radius, 70))
        depth = np.median(np.maximum(sections.density, 0) * sections.radius * sections.fit**2)
        best = max(best, (float(depth) * (1 if radius < 1.2 * expected else 0.1), radius))
    return best[1]


def profile_between(image: Image, start: Image, end: Image, scale: float, radius: float | None = None) -> Profile:
    points = trace(image, start, end, scale)
    radius = radius or _rough_radius(image, points, scale)
    line = Centreline(points, np.full(len(points), radius), np.ones(len(points), bool))
    return measure_profiles(image, [line], scale)[0]
