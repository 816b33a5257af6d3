"""Occlusions: a wide artery that ends in a stump inside the picture, on the frames taken together."""

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.arteries import Artery
from angionode_coronary.lesions.candidates import peaks
from angionode_coronary.lesions.decision import FoundLesion, lumen_of, site_of
from angionode_coronary.lesions.detector import Head
from angionode_coronary.lesions.sightings import Sightings
from angionode_coronary.parameters import LESIONS, SEGMENTS
from angionode_coronary.segments.logic import Naming
from angionode_coronary.working import WorkingFrame

NOTE = "possible occlusion: a wide artery stops here"


def find_occlusions(naming: Naming, sightings: Sightings, frame: WorkingFrame) -> list[FoundLesion]:
    """Where the detector sees a stump, and the tree agrees that a named artery's lumen does not go on as wide."""
    tree, lesions = naming.points.tree, []
    for height, point in peaks(sightings.mean[Head.OCCLUSION], LESIONS.occlusion):
        index, at, distance = tree.nearest(point)
        vessel, (artery, segment) = tree.vessels[index], site_of(naming, index, max(at - 8, 0))
        radius, beyond = vessel.radii[max(at - 25, 0) : at + 1].max(), vessel.radii[at + 15 : at + 60]
        inner = cv2.erode(frame.field.view(np.uint8), np.ones((4 * SEGMENTS.edge + 1,) * 2, np.uint8), borderValue=(0,))
        stops = not len(beyond) or np.median(beyond) < 0.6 * radius
        plausible = vessel.attached and artery != Artery.OTHER and radius >= LESIONS.occluded_radius
        if stops and plausible and distance < LESIONS.off_vessel and curves.values_at(inner, point[None])[0]:
            mask, centre = lumen_of(vessel, slice(max(at - 16, 0), at + 5)), frame.points_to_source(vessel.points[at])
            lesions.append(FoundLesion(centre, mask, artery, segment, height, occlusion=True, note=NOTE))
    return lesions
