"""Finding the catheter: the dark, even line that leads from the artery's ostium out of the picture."""

import cv2
import numpy as np
from skimage.graph import MCP_Geometric

from angionode.plugin import Run
from angionode_coronary import curves
from angionode_coronary.arteries import Artery
from angionode_coronary.calibration.parameters import CATHETER
from angionode_coronary.calibration.width import Stretch, clean_stretch
from angionode_coronary.images import WORKING_SIZE, Image, resize
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.result import CoronaryResult
from angionode_coronary.segments.syntax import BY_ID
from angionode_coronary.working import field_extent

CELL = 2
"""The course is sought on cells of this many working pixels."""


def _grown(mask: Image, reach: float) -> Image:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) <= reach


def _lines(image: Image) -> Image:
    """How much darker each cell is than both sides of it, along the best direction. An edge scores nothing."""
    smooth = cv2.GaussianBlur(image, (0, 0), 1)
    best = np.zeros_like(smooth)
    for angle in np.arange(8) * np.pi / 8:
        dx, dy = np.cos(angle), np.sin(angle)
        one, other = (np.rint(4 + way * np.array([dx, dy])).astype(int).tolist() for way in (-4, 4))
        kernel = cv2.line(np.zeros((9, 9), np.float32), one, other, 1)
        along = cv2.filter2D(smooth, -1, kernel / kernel.sum())
        padded, x, y = cv2.copyMakeBorder(along, 5, 5, 5, 5, cv2.BORDER_REPLICATE), round(-4.2 * dy), round(4.2 * dx)
        sides = [padded[5 + s * y :, 5 + s * x :][: len(along), : along.shape[1]] for s in (-1, 1)]
        best = np.maximum(best, along - np.maximum(*sides))
    return best


def _ostium(result: CoronaryResult) -> Image | None:
    """The saved one; or else the end of the first segment that lies further from the rest of the tree."""
    if result.ostium:
        return np.array(result.ostium)
    first = (result.arteries == Artery.LEFT_MAIN) | (result.segments == BY_ID["1"].label)
    for part in (first, np.isin(result.segments, [BY_ID[name].label for name in ("6", "11", "2")])):
        if part.any():
            rest = (result.segments > 0) & ~part
            away = cv2.distanceTransform((~rest).view(np.uint8), cv2.DIST_L2, 3) * part
            return np.array(np.unravel_index(away.argmax(), away.shape)[::-1], float)
    return None


def _course(lines: Image, start: Image, tree: Image, field: Image) -> Image:
    """The (x, y) cells of the most line-like way from `start` to the edge of the `field` that keeps off the `tree`."""
    x, y = np.clip(np.rint(start).astype(int), 0, np.subtract(lines.shape[::-1], 1))
    near = np.hypot(*(np.indices(lines.shape) - np.reshape((y, x), (2, 1, 1))))
    strong = np.percentile(lines[near < 40], 97) + 1e-6
    cost = (np.minimum(lines / strong, 1) + 0.08) ** -2.0 + 15 * (tree & (near > 15))
    search = MCP_Geometric(np.where(_grown(field, 1.5) | (near < 8), cost, np.inf))
    # By the cost for each cell, or the nearest edge would win whatever lies on the way to it.
    price = np.where(field, np.inf, (search.find_costs([(y, x)])[0] + 150) / (np.minimum(near, 60) + 1))
    exit_at = np.unravel_index(price.argmin(), field.shape)
    if np.isinf(price[exit_at]):
        return np.zeros((0, 2))
    return np.array(search.traceback(exit_at), float)[:, ::-1]


def _artery_density(image: Image, vessels: Image, scale: float) -> float:
    """The attenuation for each pixel of depth in the wider arteries, roughly."""
    shape = tuple(max(round(n / scale), 1) for n in image.shape)
    radii = cv2.distanceTransform((resize(vessels * np.uint8(255), shape) > 127).view(np.uint8), cv2.DIST_L2, 3)
    dark = cv2.morphologyEx(cv2.blur(resize(image, shape), (3, 3)), cv2.MORPH_TOPHAT, np.ones((31, 31), np.uint8))
    wide = radii >= max(0.6 * radii.max(), 1)
    return float(np.median(dark[wide] / (2 * radii[wide]))) if wide.any() else 0


def _weight(stretch: Stretch) -> float:
    """A long stretch counts more, and so does a dark one: an empty catheter looks wider than it is."""
    return len(stretch.points) * stretch.density * stretch.width


def _agreeing(found: dict[int, Stretch]) -> dict[int, Stretch]:
    """The largest group of frames, on which the catheter has one width."""

    def alike(one: Stretch) -> dict[int, Stretch]:
        return {n: each for n, each in found.items() if abs(each.width / one.width - 1) <= CATHETER.agreement}

    return max(map(alike, found.values()), key=lambda group: sum(map(_weight, group.values())), default={})


def find_catheter(result: CoronaryResult, run: Run) -> tuple[int, Stretch] | None:
    """A frame's index and a clean stretch of catheter on it, with the width that the frames agree on; or None."""
    if (ostium := _ostium(result)) is None:
        return None
    scale, key = field_extent(run.field) / WORKING_SIZE, result.key_frames[0]
    cells = tuple(max(round(n / scale / CELL), 1) for n in run.shape)
    zoom = np.divide(run.shape, cells)[::-1]
    inside = ~_grown(np.pad(~run.field, 1, constant_values=True), 5 * scale)[1:-1, 1:-1]
    field, tree = (resize(mask * np.uint8(255), cells) > 127 for mask in (inside, result.vessels))
    last = min(round(1.25 * key), len(run.frames) - 1)
    frames = sorted({key, *np.linspace(min(1, last), last, CATHETER.frames - 1).round().astype(int).tolist()})
    clear = {True: inside & ~_grown(result.vessels, 3 * scale), False: inside & ~_grown(result.vessels, 9 * scale)}
    arteries = _artery_density(attenuation(run.frames[key], run.logarithmic), result.vessels, scale)
    found, faintest = {}, CATHETER.faintest * arteries
    for index in frames:
        image = attenuation(run.frames[index], run.logarithmic)
        route = _course(_lines(resize(image, cells)), (ostium + 0.5) / zoom - 0.5, _grown(tree, 1), field)
        if len(route) > 2:
            course = curves.resample(curves.smooth((route + 0.5) * zoom - 0.5, 2), scale)
            stretch = clean_stretch(image, course, scale, clear[index == key])
            if stretch and stretch.density > faintest:
                found[index] = stretch
    agreeing = _agreeing(found)
    if len(agreeing) < min(2, (len(frames) + 1) // 2):
        return None
    shown = key if key in agreeing else max(agreeing, key=lambda index: len(agreeing[index].points))
    width = np.average([each.width for each in agreeing.values()], weights=list(map(_weight, agreeing.values())))
    return shown, Stretch(agreeing[shown].points, float(width), agreeing[shown].density)
