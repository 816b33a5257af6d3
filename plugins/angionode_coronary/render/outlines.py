"""What is drawn over a frame, as lines of (x, y) points in its pixels. The pictures and the review page share them."""

from collections.abc import Iterator

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.arteries import ARTERY_OF, TRUNKS, Artery
from angionode_coronary.images import WORKING_SIZE, Image
from angionode_coronary.render.record import edges
from angionode_coronary.result import CoronaryResult, Ruler
from angionode_coronary.segments.syntax import BY_ID


def artery_walls(result: CoronaryResult) -> Iterator[tuple[Artery, Image]]:
    """The tree's outline on the key frame, cut into each artery's parts. It runs just outside the lumen."""
    scale, square = max(result.vessels.shape) / WORKING_SIZE, np.ones((3, 3), np.uint8)
    labels = np.where(result.arteries > 0, result.arteries, result.vessels * np.uint8(Artery.OTHER))
    grown = cv2.dilate(labels, square)
    for contour in cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        if len(contour) > 16 * scale:
            pixels = np.vstack([contour[:, 0], contour[:1, 0]])
            points, own = curves.smooth(pixels, 1.5 * scale), curves.values_at(grown, pixels)
            for artery in np.unique(own):
                parts = (points[part.start : part.stop + 1] for part in curves.stretches(own == artery))
                yield from ((Artery(artery), part) for part in parts if len(part) > 1)


def _pixels(mask: Image) -> Image:
    found = cv2.findNonZero(mask.view(np.uint8))
    return np.zeros((0, 2)) if found is None else found.reshape(-1, 2)


def segment_boundaries(result: CoronaryResult) -> Iterator[tuple[Artery, Image]]:
    """A line across the vessel wherever one segment of a trunk meets the next."""
    for segment in (BY_ID[each.id] for each in result.named):
        artery = ARTERY_OF[segment.id]
        if artery in TRUNKS and segment.parents and ARTERY_OF[segment.parents[0]] is artery:
            before = (result.segments == BY_ID[segment.parents[0]].label).view(np.uint8)
            meeting = cv2.dilate(before, np.ones((5, 5), np.uint8)).view(bool) & (result.segments == segment.label)
            if len(points := _pixels(meeting)) > 2:
                one = points[np.hypot(*(points - points[0]).T).argmax()]
                other = points[np.hypot(*(points - one).T).argmax()]
                if np.hypot(*(one - other)) < 0.06 * max(meeting.shape):
                    yield artery, np.array([one, other])


def names(result: CoronaryResult, clear: float) -> Iterator[tuple[str, Artery, Image]]:
    """Each sure segment, then each artery that has none, with a point in its middle `clear` pixels from any lesion."""
    parts = [
        (f"{BY_ID[each.id].name} ({each.id})", ARTERY_OF[each.id], _pixels(result.segments == BY_ID[each.id].label))
        for each in result.named
    ]
    numbered = {Artery.OTHER, *(artery for _, artery, _ in parts)}
    for artery in (each for each in Artery if each not in numbered):
        if len(pixels := _pixels(result.arteries == artery)) > 0.0006 * result.arteries.size:
            parts.append((artery.label, artery, pixels))
    for text, artery, pixels in (part for part in parts if len(part[2])):
        pixels = pixels[:: 1 + len(pixels) // 400]
        cost = np.hypot(*(pixels - np.median(pixels, axis=0)).T)
        for point in filter(None, map(result.on_key_frame, result.lesions)):
            cost += 1e4 * (np.hypot(*(pixels - point).T) < clear)
        yield text, artery, pixels[cost.argmin()]


def ruler_lines(ruler: Ruler) -> list[Image]:
    """A catheter's two walls, or the line of a known distance."""
    if ruler.french is None:
        return [ruler.points]
    return list(edges(ruler.points, np.full(len(ruler.points), ruler.pixels)))
