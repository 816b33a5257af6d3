"""Which candidates are reported, and with what figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from angionode.plugin import Network
from angionode_coronary import curves
from angionode_coronary.arteries import Artery
from angionode_coronary.images import WORKING_SIZE, Mask, Points
from angionode_coronary.lesions.candidates import Candidate
from angionode_coronary.lesions.features import FEATURES
from angionode_coronary.lesions.measuring import Measurement
from angionode_coronary.models import Models
from angionode_coronary.parameters import LESIONS
from angionode_coronary.segments.logic import Naming
from angionode_coronary.segments.syntax import BY_LABEL
from angionode_coronary.tree.rooted import Vessel
from angionode_coronary.working import WorkingFrame

DIFFUSE = "not measurable: it looks diseased, but this view shows no distinct dip in its diameter"
BY_NETWORK = "percent from the detector: the lumen's edges are unclear here"
TOO_THIN = "the lumen is too thin to measure"


class LesionTrees:
    """Compiled trees that give each candidate its certainty: the calibrated probability that it is a lesion."""

    def __init__(self, models: Models, device: str) -> None:
        self._network = Network(models.form_for(device, cpu="certainty", cuda="certainty-tensor"))

    def __call__(self, candidates: Sequence[Mapping[str, float]]) -> list[float]:
        """From each candidate's `FEATURES` to its certainty, from 0 to 1."""
        rows = np.array([[each[name] for name in FEATURES] for each in candidates], np.float32)
        return self._network(rows)[0][:, 0].tolist() if candidates else []


@dataclass(frozen=True, eq=False)
class Assessment:
    """A candidate with its measurement, its `FEATURES` and its certainty."""

    candidate: Candidate
    measurement: Measurement
    features: Mapping[str, float]
    certainty: float


@dataclass(frozen=True, eq=False)
class FoundLesion:
    """A lesion to report. `point` is in source pixels, and `mask` is its lumen on the working frame.

    `percent` is the median of `by_frame`, which pairs frame indices with percents. Without it, `note` says why.
    """

    point: Points
    mask: Mask
    artery: Artery
    segment: str | None
    certainty: float
    percent: float | None = None
    at_least: bool = False
    by_frame: tuple[tuple[int, float], ...] = ()
    measurement: Measurement | None = None
    occlusion: bool = False
    note: str | None = None


def lumen_of(vessel: Vessel, stretch: slice) -> Mask:
    """A stretch of a vessel, drawn as ARCADE's annotators do: a little wide, and only halfway into the narrowing."""
    radii = (vessel.radii + vessel.calibre) / 2 + 0.5
    points, reach = vessel.points[stretch], (curves.normals(vessel.points) * radii[:, None])[stretch]
    outline = np.rint(np.vstack([points + reach, (points - reach)[::-1]])).astype(np.int32)
    return cv2.fillPoly(np.zeros((WORKING_SIZE, WORKING_SIZE), np.uint8), [outline], 1) > 0


def site_of(naming: Naming, vessel: int, at: int) -> tuple[Artery, str | None]:
    """The artery at a point of a vessel, and the SYNTAX id if it has one."""
    number = naming.points.spans[vessel][at]
    label = int(naming.point_labels[number])
    return Artery(naming.point_arteries[number]), BY_LABEL[label].id if label else None


def reconciled_percent(features: Mapping[str, float]) -> tuple[float, bool]:
    """One percent from the detector's and the fitted profile's, and whether the profile had a part in it.

    They are averaged, the detector counting for more the more frames it has seen. The profile reads far too mild where
    the lumen fades out, where another vessel lies over it, or where its reference is narrowed too; so it can lower the
    detector's percent only a little. But that percent means less away from a tight point, and there the milder of the
    two counts. With neither a tight point nor a profile, the percent is 0.
    """
    network, fitted = features["network percent"], features["fitted percent"]
    if np.isnan(fitted):
        return network * (features["tight"] >= LESIONS.unconfirmed_point), False
    mean = network + max(fitted - network, -LESIONS.disagreement) / (1 + np.sqrt(features["frames"]))
    cautious = min(mean, min(network, fitted) + LESIONS.disagreement / 2)
    percent = float(np.interp(features["tight"], LESIONS.tight_point, (cautious, mean)))
    return percent, abs(percent - fitted) <= LESIONS.disagreement


def _lesion(assessment: Assessment, mask: Mask, naming: Naming, frame: WorkingFrame) -> FoundLesion:
    candidate, narrowing = assessment.candidate, assessment.measurement.narrowing
    found = (narrowing.centre, mask, *site_of(naming, candidate.vessel, candidate.at), assessment.certainty)
    percent, fitted = reconciled_percent(assessment.features)
    if percent < LESIONS.least_percent:
        return FoundLesion(*found, note=DIFFUSE)
    thinnest = LESIONS.thinnest * max(frame.scale, 1)
    bound = max(100 * (1 - thinnest / narrowing.reference[narrowing.narrowest]), LESIONS.least_bound)
    each_frame = np.array(list(candidate.sighting.percents.values()))
    each_frame = np.clip(each_frame + percent - np.median(each_frame), 0, bound)
    by_frame = tuple(zip(candidate.sighting.percents, each_frame.tolist(), strict=True))
    note = TOO_THIN if percent > bound else None if fitted else BY_NETWORK
    return FoundLesion(
        *found, float(np.median(each_frame)), bool(percent > bound), by_frame, assessment.measurement, note=note
    )


def _severity(assessment: Assessment) -> float:
    return reconciled_percent(assessment.features)[0] / 100 + assessment.features["tight"]


def _is_reported(assessment: Assessment) -> bool:
    features = assessment.features
    # A stenosis has lumen beyond it. Where a named artery stops, it may be that this was too faint to trace.
    mere_end = features["from the tip"] < LESIONS.tip and features["other branch"] > 0.5
    least = LESIONS.reported[0 if reconciled_percent(features)[0] >= 50 else 1]
    # Annotators pass over side branches, and so do the trees. What both methods measure as tight is reported anyway.
    measured_tight = features["network percent"] >= 50 and features["fitted percent"] >= 50
    confirmed = (
        measured_tight
        and features["tight"] >= LESIONS.tight_point[1]
        and features["calibre"] >= LESIONS.confirmed_vessel
    )
    return (
        (assessment.certainty >= least or confirmed) and features["calibre"] >= LESIONS.thinnest_vessel and not mere_end
    )


def decide(
    assessments: Sequence[Assessment], occlusions: Sequence[FoundLesion], naming: Naming, frame: WorkingFrame
) -> list[FoundLesion]:
    """The occlusions, then each candidate that is certain enough. One that runs into a worse lesion is part of it."""
    lesions, taken = list(occlusions), np.zeros((WORKING_SIZE, WORKING_SIZE), bool)
    for occlusion in occlusions:
        taken |= occlusion.mask
    for assessment in sorted(filter(_is_reported, assessments), key=_severity, reverse=True):
        candidate, features = assessment.candidate, assessment.features
        vessel = naming.points.tree.vessels[candidate.vessel]
        mask = lumen_of(vessel, candidate.stretch)
        shared = [np.count_nonzero(mask & lesion.mask) for lesion in lesions]
        tandem = features["tight"] >= LESIONS.own_point and reconciled_percent(features)[0] >= 50
        if tandem or sum(shared) < LESIONS.same_lesion * np.count_nonzero(mask):  # two may touch at a branch point
            own = mask & ~taken | lumen_of(vessel, slice(max(candidate.at - 8, 0), candidate.at + 9))
            lesions = [
                *(replace(each, mask=each.mask & ~own) for each in lesions),
                _lesion(assessment, own, naming, frame),
            ]
        else:
            worse = lesions[index := int(np.argmax(shared))]
            lesions[index] = replace(worse, mask=worse.mask | mask & ~taken)
        taken |= mask
    return lesions
