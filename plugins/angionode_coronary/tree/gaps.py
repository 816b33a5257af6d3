"""Carrying the tree across gaps, where a lumen is too tight or too faint to reach the mask's threshold."""

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from angionode_coronary.images import Mask, Plane
from angionode_coronary.parameters import TREE, VESSELS


def _pixel_graph(passable: Mask, costs: Plane) -> tuple[sparse.csr_array, Plane]:
    """The 8-neighbour graph of the passable pixels, and their flat indices."""
    width, pixels = passable.shape[1], np.flatnonzero(passable)
    number = np.full(passable.size + width + 1, -1)
    number[pixels] = np.arange(len(pixels))
    steps = np.array([1, width - 1, width, width + 1])
    neighbours = number[pixels[:, None] + steps]
    first, step = np.nonzero(neighbours >= 0)
    second, own = neighbours[first, step], costs.flat[pixels]
    weights = (own[first] + own[second]) / 2 * np.array([1, 2**0.5, 1, 2**0.5])[step]
    return sparse.csr_array((weights, (first, second)), shape=(len(pixels),) * 2), pixels


def find_bridges(mask: Mask, log_odds: Plane) -> Mask:
    """The likeliest paths from a mask's largest piece to its other pieces, as lines three pixels wide.

    `log_odds` is the belief in vessel at each pixel. A piece gets no bridge if the way is long and empty for its size.
    """
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas, lines = stats[:, cv2.CC_STAT_AREA], np.zeros(mask.shape, np.uint8)
    wanted = [piece for piece in range(1, count) if areas[piece] >= VESSELS.smallest_piece]
    if len(wanted) < 2:
        return lines > 0
    passable = mask | (log_odds > TREE.faintest_bridge)
    passable[:, -1] = False  # or the graph would wrap round
    graph, pixels = _pixel_graph(passable, np.where(mask, 1e-3, 0.3 + np.maximum(-log_odds, 0)))
    piece_of = np.asarray(pieces).flat[pixels]
    main = max(wanted, key=lambda piece: areas[piece])
    costs, before, _ = dijkstra(graph, False, np.flatnonzero(piece_of == main), True, min_only=True)
    for piece in wanted:
        own = np.flatnonzero(piece_of == piece)
        if len(own) and costs[here := own[costs[own].argmin()]] < TREE.bridge_cost * areas[piece] ** 0.5:
            while before[here] >= 0:
                here = before[here]
                lines.flat[pixels[here]] = 1
    return (cv2.dilate(lines * ~mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0) & ~mask
