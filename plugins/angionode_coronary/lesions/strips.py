"""The lesion network's input: each vessel straightened along its centreline.

Straight, a narrowing looks the same whichever way its vessel runs, and only a tenth of the frame has to be read.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.images import WORKING_SIZE, Image, sample
from angionode_coronary.qca.profile import LONGEST_LESION, Centreline
from angionode_coronary.segments.anatomy import Anatomy
from angionode_coronary.segments.syntax import CLASSES
from angionode_coronary.vessels.network import sigmoid

CUT, SEEN, ACROSS = 44, 30, 24
"""A strip is cut this many pixels wide, to leave training room to zoom. Its middle is resampled to ACROSS columns."""
FACTS = 7 + CLASSES
WIDTH, DIP, PLACE = 0, 1, slice(3, 5)
"""Columns of `Strip.facts`."""
CELL, GAP = 4, 3
"""The network gives one value for each CELL pixels along a vessel. Vessels are laid end to end, GAP cells apart."""


@dataclass(frozen=True, eq=False)
class Strip:
    """A row for each point of a centreline: contrast and vessel probability across it, and what else is known there."""

    pixels: Image
    facts: Image


def cut_strips(lines: Sequence[Centreline], contrast: Image, vessels: Image, anatomy: Anatomy) -> list[Strip]:
    planes, across = cv2.merge([contrast, 3 * vessels - 1]), np.arange(CUT) - (CUT - 1) / 2
    columns, rows = np.clip(np.rint(np.vstack([line.points for line in lines])), 0, WORKING_SIZE - 1).astype(int).T
    maps = [*anatomy.name_probabilities, anatomy.tree[0] / 4]
    seen = np.split(sample(maps, rows * WORKING_SIZE + columns), np.cumsum([len(line.points) for line in lines])[:-1])
    strips = []
    for line, known in zip(lines, seen, strict=True):
        normals = curves.normals(curves.smooth(line.points, 3))
        grid = np.float32(line.points[:, None] + across[:, None] * normals[:, None])
        pixels = cv2.remap(planes, grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        width = np.log(line.radii + 0.5)
        dip = curves.envelope(width, LONGEST_LESION) - width
        place, side = 2 * line.points / WORKING_SIZE - 1, np.full(len(width), np.tanh(anatomy.left))
        facts = np.column_stack([width - 1.5, 3 * dip, line.clear, place, side, known])
        strips.append(Strip(pixels, facts.astype(np.float32)))
    return strips


def cells(strip: Strip) -> int:
    return max(len(strip.facts) // CELL, 1)


def packed(strips: Sequence[Strip]) -> tuple[Image, list[slice]]:
    """All in one array of two rows a cell: pixels, then 1 on a vessel, then facts. And each strip's cells."""
    ends = np.cumsum([cells(strip) + GAP for strip in strips])
    spans = [slice(end - GAP - cells(strip), end - GAP) for strip, end in zip(strips, ends, strict=True)]
    rows = np.zeros((2 * ends[-1], 2 * ACROSS + 1 + FACTS), np.float32)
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
