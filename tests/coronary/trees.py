"""Trees of straight strokes, each with a SYNTAX id, a start and an end."""

import cv2
import numpy as np

from angionode_coronary.arteries import Artery
from angionode_coronary.parameters import Numbering
from angionode_coronary.segments.graph import ARTERY_OF_LABEL
from angionode_coronary.segments.logic import name_tree
from angionode_coronary.segments.scores import SegmentScores
from angionode_coronary.segments.syntax import BY_ID, CLASSES
from angionode_coronary.tree.points import TreePoints
from angionode_coronary.tree.rooted import root_tree

LAD = [("5", (40, 100), (100, 100)), ("6", (100, 100), (200, 100)), ("7", (200, 100), (380, 100))]
CIRCUMFLEX = [("11", (100, 100), (100, 250)), ("13", (100, 250), (100, 450))]
RCA = [("1", (200, 60), (100, 100)), ("2", (100, 100), (100, 300)), ("3", (100, 300), (250, 350))]


def middle(stroke):
    """Its row and column."""
    _, start, end = stroke
    return (start[1] + end[1]) // 2, (start[0] + end[0]) // 2


def drawn(strokes):
    labels = np.zeros((512, 512), np.uint8)
    for name, start, end in strokes[::-1]:
        cv2.line(labels, start, end, BY_ID[name].label, 8)
    return labels


def named(strokes, presence=0.9, left=None, noise=0.0):
    """The naming from a detector that believes each stroke's id, but for a share of random `noise`."""
    labels, rng = drawn(strokes), np.random.default_rng(0)
    pixels = np.flatnonzero(labels)
    patches = rng.dirichlet(np.full(CLASSES, 0.05), 256)[pixels // 512 // 32 * 16 + pixels % 512 // 32]
    beliefs = np.float32((1 - noise) * np.eye(CLASSES)[labels.flat[pixels]] + noise * patches)
    arteries = beliefs @ np.float32(ARTERY_OF_LABEL[:, None] == np.array(Artery))
    left = float(BY_ID[strokes[0][0]].artery == "left") if left is None else left
    scores = SegmentScores(pixels, beliefs, arteries, np.full(CLASSES, presence), left)
    points = TreePoints(root_tree(labels > 0, np.array(strokes[0][1])), labels > 0)
    return name_tree(points, scores, Numbering(0.3, 0.3, 100, 0.3))
