"""Frame rate and R waves from a DICOM header."""

import contextlib
from collections.abc import Sequence

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.valuerep import DA, DT, TM

from angionode.dicom.read.header import functional_group, number, numbers, text
from angionode.run import plausible_rate


def frame_rate(header: Dataset) -> float | None:
    """Frames a second, or None if the header gives no plausible rate."""
    intervals = [number(header, "FrameTime"), float(np.median(numbers(header, "FrameTimeVector")[1:] or [0]))]
    try:
        times = [DT(text(i, "FrameAcquisitionDateTime")) for i in functional_group(header, "FrameContentSequence")]
        intervals.append(1000 * (times[-1] - times[0]).total_seconds() / (len(times) - 1))
    except (ValueError, TypeError, IndexError, ZeroDivisionError):
        pass  # not Enhanced XA, or no times in it
    rates = [1000 / interval for interval in intervals if interval > 0] + [number(header, "CineRate")]
    return next(filter(plausible_rate, rates), None)


def seconds_of(header: Dataset) -> float | None:
    """When a single-frame instance was taken, in seconds from an arbitrary start; None if the header does not say."""
    stamp = text(header, "AcquisitionDateTime")
    for date, time in (
        (text(header, "ContentDate"), text(header, "ContentTime")),
        (text(header, "AcquisitionDate"), text(header, "AcquisitionTime")),
        (stamp[:8], stamp[8:21].partition("+")[0].partition("-")[0]),
    ):
        with contextlib.suppress(ValueError):
            if clock := TM(time.replace(":", "")):
                days = day.toordinal() if (day := DA(date)) else 0
                return ((days * 24 + clock.hour) * 60 + clock.minute) * 60 + clock.second + clock.microsecond / 1e6
    return None


def series_frame_rate(headers: Sequence[Dataset]) -> float | None:
    """Frames a second of a run of single-frame instances, from the times of its first and last."""
    first, last = (seconds_of(headers[0]), seconds_of(headers[-1])) if headers else (None, None)
    if first is None or last is None or last <= first:
        return None
    return plausible_rate((len(headers) - 1) / (last - first))


def r_waves(header: Dataset, count: int, rate: float | None) -> tuple[int, ...]:
    """Frame indices from R Wave Pointer, else from an ECG in the retired curve group."""
    frames = [round(n) - 1 for n in numbers(header, "RWavePointer")] or _from_curve(header, count, rate)
    return tuple(sorted({frame for frame in frames if 0 <= frame < count}))


def _from_curve(header: Dataset, count: int, rate: float | None) -> list[int]:
    """A curve of evenly spaced 16-bit samples that spans the run. Its R waves are its sharp, regular peaks."""
    kind, data = (header.get_item((0x5000, element)) for element in (0x0020, 0x3000))
    if rate is None or kind is None or data is None or not str(kind.value).count("ECG"):
        return []
    points = header.get_item((0x5000, 0x0010))
    if not isinstance(data.value, bytes) or points is None or not isinstance(points.value, bytes):
        return []
    signal = np.frombuffer(data.value, "<i2", len(data.value) // 2).astype(np.float32)
    per_second = len(signal) * rate / count
    if len(signal) != int.from_bytes(points.value, "little") or not 100 <= per_second <= 4000:
        return []

    def smooth(seconds: float) -> np.ndarray:
        return cv2.GaussianBlur(signal[None], (0, 0), seconds * per_second)[0]

    sharp = np.abs(smooth(0.008) - smooth(0.15))
    nearby = cv2.dilate(sharp[None], np.ones((1, int(0.6 * per_second) | 1), np.uint8))[0]
    peaks = np.flatnonzero((sharp == nearby) & (sharp > max(0.5 * sharp.max(), 4 * np.median(sharp))))
    return [int(peak * count / len(signal)) for peak in peaks]
