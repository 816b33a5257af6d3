"""Following a vessel from one point to another by its grey values alone, and measuring it there."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from angionode.plugin import Run
from angionode_coronary import curves
from angionode_coronary.graphics import painted_out
from angionode_coronary.images import WORKING_SIZE, Image
from angionode_coronary.qca.narrowing import Narrowing, tightest
from angionode_coronary.qca.profile import Centreline, Profile, measure_profiles
from angionode_coronary.qca.sections import attenuation, fit_sections
from angionode_coronary.working import field_extent

WIDEST, CLOSEST = 45, 12
"""The widest vessel, and the least distance between the two points, in working pixels."""
CELLS = 64
"""The search grid has at most about this many cells from one point to the other."""
TURN = 2.5
"""A turn by one sixteenth of a circle costs as much as this many cells of filled vessel."""
DARK = 2.2
"""A filled vessel is at least this many times as dark as the usual detail round it."""
_QUARTER = ((1, 0), (2, 1), (1, 1), (1, 2))
STEPS = np.array([(x, y) if s > 0 else (-y, x) for s in (1, -1) for x, y in _QUARTER])
STEPS = np.vstack([STEPS, -STEPS])
"""The (x, y) steps in sixteen directions, in order round the circle."""


def working_scale(run: Run) -> float:
    """The run's pixels in one working pixel. A small picture is not enlarged."""
    return max(field_extent(run.field) / WORKING_SIZE, 1)


def lumen_image(run: Run, frame: int) -> Image:
    """The `attenuation` of the frame of this index, without any text or trace that is burned into it."""
    return attenuation(painted_out(run.frames[frame], run.field), run.logarithmic)


def checked_points(points: Sequence[Sequence[float]], run: Run, stored: bool = False) -> Image:
    """One or two (x, y) points as an array, if they lie on the run's frames and far enough apart.

    If `stored`, they are given in the file's own pixels. Raises ValueError, with words for a user.
    """
    rows, columns = run.grid.stored_shape if stored else run.shape
    for x, y in points:
        if not (0 <= x < columns and 0 <= y < rows):
            raise ValueError(f"the point {x:g},{y:g} is outside the picture of {columns} columns and {rows} rows")
    square = run.grid.points_from_stored(points) if stored else np.array(points, float)
    least = CLOSEST * working_scale(run)
    if len(square) > 1 and np.hypot(*(square[1] - square[0])) < least:
        raise ValueError(f"the two points must be at least {least:.0f} pixels apart")
    return square


def _between(points: Image, start: Image, end: Image, slack: float = 0) -> Image:
    """Which points lie no further from either of the two than those lie from each other."""
    reach = np.hypot(*(end - start)) + slack
    return (np.linalg.norm(points - start, axis=-1) <= reach) & (np.linalg.norm(points - end, axis=-1) <= reach)


def _smoothest_route(cost: Image, allowed: Image, start: Image, end: Image) -> Image:
    """The (x, y) cells of the cheapest way through `allowed`, where turning has a cost too.

    A way that only sought the dark would leave a faint, tight lesion for any vessel that crosses nearby.
    """
    count, (rows, columns) = len(STEPS), np.nonzero(allowed)
    cost, number = np.pad(cost, 2), np.full(np.add(cost.shape, 4), -1)
    rows, columns = rows[:, None] + 2, columns[:, None] + 2
    number[rows, columns] = cells = np.arange(len(rows))[:, None]
    (dx, dy), headings = STEPS.T, np.arange(count)
    ahead = number[rows + dy, columns + dx]
    passed = cost[rows + dy // 2, columns + dx // 2] + cost[rows - (-dy // 2), columns - (-dx // 2)]
    forward = np.hypot(dx, dy) * (cost[rows, columns] + cost[rows + dy, columns + dx] + passed) / 4
    turned = [cells * count + (headings + way) % count for way in (1, -1)]
    targets = np.dstack([np.where(ahead < 0, cells, ahead) * count + headings, *turned])
    weights = np.dstack([forward, *[np.full_like(forward, TURN)] * 2])
    graph = csr_array((weights.ravel(), targets.ravel(), np.arange(0, weights.size + 1, 3)))
    first, last = (number[y + 2, x + 2] * count + headings for x, y in (start, end))
    total, before, _ = dijkstra(graph, indices=first, min_only=True, return_predecessors=True)
    route = [last[total[last].argmin()]]
    while before[route[-1]] >= 0:
        route.append(before[route[-1]])
    return np.hstack([columns, rows])[list(dict.fromkeys(state // count for state in reversed(route)))] - 2


def trace(image: Image, start: Image, end: Image, scale: float) -> Image:
    """The (n, 2) centreline from one (x, y) point of an `attenuation` image to another, `scale` pixels apart."""
    apart = float(np.hypot(*(end - start)))
    cell, middle = max(2 * scale, apart / CELLS), (start + end) / 2
    reach = max(0.9 * apart, WIDEST * scale)
    (left, top), (right, bottom) = np.maximum(middle - reach, 0).astype(int), (middle + reach).astype(int) + 1
    part = image[top:bottom, left:right]
    size = np.maximum(np.rint(np.divide(part.shape[::-1], cell)), 1).astype(int)
    crop, zoom = cv2.resize(part, size.tolist(), interpolation=cv2.INTER_AREA), part.shape[::-1] / size
    widest = np.ones((round(WIDEST * scale / cell) | 1,) * 2, np.uint8)
    dark = cv2.morphologyEx(cv2.GaussianBlur(crop, (0, 0), 1.6 * scale / cell), cv2.MORPH_TOPHAT, widest)
    # The click may have missed the middle of the lumen, so darkness is also judged against what lies close by.
    nearby = cv2.dilate(dark, np.ones((5, 5), np.uint8))
    stops = np.clip((np.array([start, end]) - (left, top) + 0.5) // zoom, 0, size - 1).astype(int)
    vessel = float(curves.values_at(nearby, stops).mean()) + 1e-6
    share = np.minimum(dark / vessel, 1) * (0.5 + 0.5 * dark / (nearby + 1e-6))
    allowed = _between(np.indices(crop.shape[::-1]).T, stops[0], stops[1], slack=3)
    points = (_smoothest_route((1.2 / (share + 0.2)) ** 2, allowed, *stops) + 0.5) * zoom - 0.5 + (left, top)
    points = curves.resample(np.vstack([start, points[1:-1], end]), scale)
    return curves.resample(curves.smooth(points, 1.5 * cell / scale), scale)


def is_filled(image: Image, points: Image, scale: float) -> bool:
    """Whether a good part of a line lies on contrast, and not merely on the darkest way across an empty frame."""
    (left, top), (right, bottom) = np.maximum(points.min(0) - WIDEST * scale, 0), points.max(0) + WIDEST * scale
    part = image[int(top) : int(bottom), int(left) : int(right)]
    small = cv2.resize(part, None, fx=0.5 / scale, fy=0.5 / scale, interpolation=cv2.INTER_AREA)
    dark = cv2.morphologyEx(cv2.GaussianBlur(small, (0, 0), 0.8), cv2.MORPH_TOPHAT, np.ones((WIDEST // 3,) * 2))
    along = curves.values_at(dark, (points - (int(left), int(top))) / (2 * scale))
    return bool(np.percentile(along, 65) > DARK * np.median(dark))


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


def profile_along(image: Image, points: Image, scale: float, radius: float | None = None) -> Profile:
    """The lumen along a rough centreline. `radius` is the healthy vessel's, if that is known."""
    radii = np.full(len(points), radius or _rough_radius(image, points, scale))
    return measure_profiles(image, [Centreline(points, radii, np.ones(len(points), bool))], scale)[0]


@dataclass(frozen=True, eq=False)
class TwoPoints:
    """The lumen between two points, and its tightest narrowing; None if there is no lumen to measure."""

    profile: Profile
    narrowing: Narrowing | None


def measure_between(run: Run, frame: int, start: Image, end: Image) -> TwoPoints:
    """Two-point QCA on the frame of this index, between (x, y) points that have passed `checked_points`."""
    image, scale = lumen_image(run, frame), working_scale(run)
    profile = profile_along(image, trace(image, start, end, scale), scale)
    has_lumen = profile.valid.mean() > 0.4 and is_filled(image, profile.points, scale)
    return TwoPoints(profile, tightest(profile, _between(profile.points, start, end)) if has_lumen else None)
