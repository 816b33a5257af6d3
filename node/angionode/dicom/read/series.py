"""Telling which single-frame instances are the frames of one run, and which are stills."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from pydicom import FileDataset

from angionode.dicom.read.header import number, read_header, text, values
from angionode.dicom.read.instance import is_run, open_dicom
from angionode.dicom.read.pixels import frame_count
from angionode.dicom.read.timing import seconds_of
from angionode.errors import InputError
from angionode.files import File
from angionode.runtime.child import in_child

F = TypeVar("F", bound=File)

FEWEST_FRAMES = 8
"""Fewer instances than this are stills: half a second shows no injection."""
PAUSE_SECONDS = 2.0
TURN_DEGREES = 10.0
"""A longer pause or a greater turn of the C-arm, from one instance to the next, begins another run."""
ALIKE = 0.5
"""The least correlation between a run's neighbouring frames, in the median."""
_SAME_IN_A_RUN = (
    *("PatientID", "IssuerOfPatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID"),
    *("Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation", "PresentationLUTShape"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "ImagerPixelSpacing", "PixelAspectRatio"),
)


class _Frame(NamedTuple):
    """What places one instance in its series. `place` is its position among the files that were given."""

    acquisition: float
    seconds: float
    instance: float
    place: int
    angles: tuple[float, float]


def series_key(header: FileDataset) -> str | None:
    """A hash that is equal for single-frame instances that may be frames of one run; None for any other object."""
    if frame_count(header) > 1 or not is_run(header) or not text(header, "SeriesInstanceUID"):
        return None
    plane = values(header, "ImageType")[2:3]
    shared = [*(text(header, keyword) for keyword in _SAME_IN_A_RUN), *map(str, plane)]
    return hashlib.sha256(repr(shared).encode()).hexdigest()[:24]


def _describe(header: FileDataset, place: int) -> _Frame:
    angles = number(header, "PositionerPrimaryAngle"), number(header, "PositionerSecondaryAngle")
    return _Frame(
        number(header, "AcquisitionNumber"), seconds_of(header) or 0, number(header, "InstanceNumber"), place, angles
    )


def _stretches(frames: list[_Frame]) -> Iterator[list[_Frame]]:
    """Put one series in order, and cut it wherever the headers show a new acquisition."""
    if len({frame.acquisition for frame in frames}) == len(frames):  # some writers count frames with it
        frames = [frame._replace(acquisition=0) for frame in frames]
    if len({frame.instance for frame in frames}) == len(frames):
        frames = sorted(frames, key=lambda frame: frame.instance)
    else:
        frames = sorted(frames)
    start = 0
    for index, (before, frame) in enumerate(itertools.pairwise(frames), 1):
        if (
            frame.acquisition != before.acquisition
            or abs(frame.seconds - before.seconds) > PAUSE_SECONDS
            or np.abs(np.subtract(frame.angles, before.angles)).max() > TURN_DEGREES
        ):
            yield frames[start:index]
            start = index
    yield frames[start:]


def _detail(frame: np.ndarray) -> np.ndarray:
    """The middle of a picture, less its broad shading: unrelated pictures share their border and their vignette."""
    small = cv2.resize(frame.astype(np.float32), (64, 64), interpolation=cv2.INTER_AREA)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 5))[12:-12, 12:-12].ravel()
    detail = detail - detail.mean()
    return detail / (np.linalg.norm(detail) + 1e-6)


def _continuous(files: Sequence[File]) -> bool:
    """Whether each picture follows from the one before it, judged on seven pairs."""
    starts = np.unique(np.linspace(0, len(files) - 2, 7).round().astype(int))
    pairs = (open_dicom(files[start : start + 2]).frames for start in starts)
    return bool(np.median([_detail(pair[0]) @ _detail(pair[1]) for pair in pairs]) >= ALIKE)


def _each_continuous(stretches: Sequence[Sequence[File]]) -> list[bool]:
    return list(map(_continuous, stretches))


def _are_runs(stretches: Sequence[Sequence[File]]) -> list[bool]:
    """Judged in one child process, since a decoder may crash or hang on a damaged frame.

    The stretch that it fails on counts as one run, whose analysis then names the fault.
    """
    verdicts = in_child(_each_continuous, stretches, seconds=60 + len(stretches)) if stretches else []
    if verdicts is None:
        half = len(stretches) // 2
        return _are_runs(stretches[:half]) + _are_runs(stretches[half:]) if half else [True]
    return verdicts


def split_into_runs(files: Iterable[F]) -> list[tuple[F, ...]]:
    """Sort DICOM files into runs.

    Returns:
        Each run of single-frame instances as a tuple in frame order, and each still, multi-frame instance or
        unreadable file as a tuple of one, in the order in which the files were given. Only a second copy of a run's
        frame, with the same SOP Instance UID, is left out.
    """
    given = list(files)
    series: dict[str, dict[str, _Frame]] = defaultdict(dict)
    originals = list(range(len(given)))
    for place, file in enumerate(given):
        try:
            header = read_header(file)[0]
        except InputError:
            continue
        if key := series_key(header):
            identity = text(header, "SOPInstanceUID"), text(header, "InstanceNumber")
            originals[place] = series[key].setdefault(repr(identity), _describe(header, place)).place
    stretches = itertools.chain.from_iterable(_stretches(list(frames.values())) for frames in series.values())
    long = [[frame.place for frame in stretch] for stretch in stretches if len(stretch) >= FEWEST_FRAMES]
    runs = list(itertools.compress(long, _are_runs([[given[place] for place in places] for places in long])))
    in_runs = set(itertools.chain(*runs))
    runs += [[place] for place, original in enumerate(originals) if original not in in_runs]
    return [tuple(given[place] for place in run) for run in sorted(runs, key=min)]
