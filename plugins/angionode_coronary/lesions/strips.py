"""The lesion network's input: each vessel straightened along its centreline.

Straight, a narrowing looks the same whichever way its vessel runs, and only a tenth of the frame has to be read.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.arteries import Artery
from angionode_coronary.images import WORKING_SIZE, Image
from angionode_coronary.segments.anatomy import Anatomy
from angionode_coronary.tree.rooted import Tree, Vessel
from angionode_coronary.vessels.network import sigmoid

CUT, SEEN, ACROSS = 44, 30, 24
"""A strip is cut this many pixels wide, to leave training room to zoom. Its middle is resampled to ACROSS columns."""
FACTS = 8 + len(Artery)
COLUMNS = 2 * ACROSS + 1 + FACTS
WIDTH, DIP, PLACE = 0, 1, slice(3, 5)
"""Columns of `Strip.facts`."""
CELL, GAP = 4, 3
"""The network gives one value for each CELL pixels along a vessel. Vessels are laid end to end, GAP cells apart."""


@dataclass(frozen=True, eq=False)
class Strip:
    """A row for each point of a centreline: contrast and vessel probability across it, and what else is known there."""

    pixels: Image
    facts: Image


def is_worth_reading(vessel: Vessel) -> bool:
    """Whether a vessel is long and wide enough for its lesions to be marked."""
    return len(vessel.points) >= 25 and np.percentile(vessel.radii, 85) >= 2.2


def cut_strips(tree: Tree, contrast: Image, vessels: Image, anatomy: Anatomy) -> dict[int, Strip]:
    """The strip of each vessel that is worth reading, by its index in the tree."""
    planes, across = cv2.merge([contrast, 3 * vessels - 1]), np.arange(CUT) - (CUT - 1) / 2
    maps = np.concatenate([anatomy.artery_probabilities, anatomy.name_probabilities[:1], anatomy.tree / 4])
    strips = {}
    for index, vessel in enumerate(tree.vessels):
        if not is_worth_reading(vessel):
            continue
        normals = curves.normals(curves.smooth(vessel.points, 3))
        grid = np.float32(vessel.points[:, None] + across[:, None] * normals[:, None])
        pixels = cv2.remap(planes, grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        width = np.log(vessel.radii + 0.5)
        dip, fed = np.log(vessel.calibre + 0.5) - width, np.log(vessel.downstream + 50) / 2 - 3
        columns, rows = np.clip(vessel.points * maps.shape[1] // WORKING_SIZE, 0, maps.shape[1] - 1).astype(int).T
        place, side = 2 * vessel.points / WORKING_SIZE - 1, np.full(len(width), np.tanh(anatomy.left))
        facts = np.column_stack([width - 1.5, 3 * dip, fed, place, side, curves.smooth(maps[:, rows, columns].T, 3)])
        strips[index] = Strip(pixels, facts.astype(np.float32))
    return strips


def cells(strip: Strip) -> int:
    return max(len(strip.facts) // CELL, 1)


def packed(strips: Sequence[Strip]) -> tuple[Image, list[slice]]:
    """All in one array of two rows a cell: pixels, then 1 on a vessel, then facts. And each strip's cells."""
    ends = np.cumsum([cells(strip) + GAP for strip in strips])
    spans = [slice(end - GAP - cells(strip), end - GAP) for strip, end in zip(strips, ends, strict=True)]
    rows = np.zeros((2 * ends[-1], COLUMNS), np.float32)
    for strip, span in zip(strips, spans, strict=True):
        own, margin = rows[2 * span.start : 2 * span.stop], (strip.pixels.shape[1] - SEEN) // 2
        middle = strip.pixels[:, margin : margin + SEEN]
        own[:, : 2 * ACROSS] = cv2.resize(middle, (ACROSS, len(own)), interpolation=cv2.INTER_AREA).reshape(
            len(own), -1
        )
        own[:, 2 * ACROSS] = 1
        own[:, 2 * ACROSS + 1 :] = cv2.resize(strip.facts, (FACTS, len(own)))
    return rows, spans


def unpacked(logits: Image, strips: Sequence[Strip], spans: Sequence[slice]) -> list[Image]:
    """From the network's cells to a probability for each point of each centreline."""
    return [
        sigmoid(cv2.resize(logits[span, None], (1, len(strip.facts)))[:, 0])
        for strip, span in zip(strips, spans, strict=True)
    ]
