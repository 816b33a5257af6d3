"""From the networks' maps of one frame to its lumen and its rooted tree."""

from dataclasses import dataclass

import cv2
import numpy as np

from angionode_coronary.images import Mask, Plane
from angionode_coronary.parameters import TREE, VESSELS
from angionode_coronary.tree.gaps import find_bridges
from angionode_coronary.tree.ostium import find_ostium
from angionode_coronary.tree.rooted import Tree, root_tree
from angionode_coronary.tree.trunks import ArteryPrior
from angionode_coronary.vessels.mask import pieces_where, without_small_pieces


@dataclass(frozen=True, eq=False)
class Tracing:
    """`lumen` is the mask that `tree` was traced in. `gaps` are its pixels that the vessel network left out."""

    tree: Tree
    lumen: Mask
    gaps: Mask

    def vessels(self, probability: Plane) -> Mask:
        """The vessel mask. The tree decides what is connected, and each pixel's `probability` places the edges."""
        ends = [np.flatnonzero(vessel.calibre > TREE.unbroken_radius)[-1:] for vessel in self.tree.vessels]
        lines = [v.points[: end[0] + 1] for v, end in zip(self.tree.vessels, ends, strict=True) if len(end)]
        axes = np.zeros(self.lumen.shape, np.uint8)
        cv2.polylines(axes, [np.rint(line).astype(np.int32) for line in lines], False, 1, 2)
        inside = cv2.distanceTransform(self.lumen.view(np.uint8), cv2.DIST_L2, 3) > TREE.edge_depth
        return without_small_pieces(((probability > 0.5) | (axes > 0) | inside) & self.lumen)


def _without_strays(lumen: Mask, on_tree: Plane, least: float, smallest: int) -> Mask:
    """The largest piece of a mask, and each other piece of `smallest` pixels whose mean `on_tree` is over `least`."""
    return pieces_where(
        lumen, lambda area, total: (total > least * area) & (area >= smallest) | (area == area.max()), on_tree
    )


def trace(
    log_odds: Plane, on_tree: Plane, passable: Mask, catheter_tip: Plane, proximal: Plane, prior: ArteryPrior
) -> Tracing | None:
    """Trace the tree of a working frame; None if it has no vessel.

    Args:
        log_odds: The vessel network's, or minus infinity outside the field.
        on_tree: The log-odds that a vessel is an artery, and no catheter or hardware. Those are left out, unless the
            tree needs them to hold together.
        passable: Where the lesion detector sees a vessel or a tight point. A gap there is cheap to bridge.
        catheter_tip: See `find_ostium`.
        proximal: See `find_ostium`.
        prior: What is believed of the arteries.
    """
    seen = log_odds > VESSELS.lumen
    pieces = without_small_pieces(seen & (on_tree > VESSELS.on_tree))
    if not pieces.any():
        return None
    pieces = _without_strays(pieces, on_tree, *VESSELS.bridged_piece)
    bridges = find_bridges(pieces, np.where(passable & np.isfinite(log_odds), np.maximum(log_odds, -1), log_odds))
    lumen = pieces | bridges | (seen & (cv2.dilate(bridges.view(np.uint8), np.ones((13, 13), np.uint8)) > 0))
    lumen = _without_strays(lumen, on_tree, *VESSELS.loose_piece)
    tree = root_tree(lumen, find_ostium(lumen, catheter_tip, proximal), prior)
    return Tracing(tree, lumen, bridges & lumen & ~seen) if tree.vessels else None
