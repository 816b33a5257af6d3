"""Key frames by the three criteria: full contrast, least motion, whole tree in view. End-diastole is preferred."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from angionode.plugin import Run
from angionode_coronary.frames.signals import Signals, measurer
from angionode_coronary.images import Image
from angionode_coronary.parameters import FRAMES


@dataclass(frozen=True)
class Choice:
    """`frames` are indices, best first, each from another heartbeat. `filling` runs from 0 to 1 over the run.

    A `steady` run shows no contrast arriving or leaving. `given` says that a user chose the first frame, so that the
    others only support it.
    """

    frames: tuple[int, ...]
    filling: Image
    motion: Image
    r_waves: tuple[int, ...] = ()
    steady: bool = False
    given: bool = False

    def with_key_frame(self, index: int) -> "Choice":
        """The choice with this frame in place of the key frame that is nearest to it."""
        nearest = min(self.frames, key=lambda frame: abs(frame - index))
        return replace(self, frames=(index, *(frame for frame in self.frames if frame != nearest)), given=True)

    @property
    def key_frames(self) -> tuple[int, ...]:
        """The frames on which the result may lie."""
        return self.frames[:1] if self.given else self.frames

    @property
    def emptiest(self) -> int:
        """The index of the empty frame that is nearest to the key frame. A run's first frames may be badly exposed."""
        empty = np.flatnonzero(self.filling <= self.filling.min() + 0.02)
        return int(empty[np.abs(empty - self.frames[0]).argmin()])


def _running_mean(values: Image, width: float) -> Image:
    return ndimage.uniform_filter1d(values, 2 * max(round(width / 2), 1) + 1, mode="nearest")


def beat_length(run: Run, thumbnails: Image) -> float:
    """Frames in one heartbeat: from the R waves, else the lag after which the picture changes in the same way."""
    if len(run.r_waves) > 1:
        return float(np.median(np.diff(run.r_waves)))
    rate = run.frame_rate or FRAMES.usual_rate
    stride = max(round(rate / 8), 1)
    change = thumbnails[stride:] - thumbnails[:-stride]
    shortest, longest = (max(round(seconds * rate), 2) for seconds in FRAMES.beat_seconds)
    lags = range(shortest if run.frame_rate else 4, min(longest, len(change) - 2) + 1)
    return max(lags, key=lambda lag: float(np.sum(change[lag:] * change[:-lag])), default=0.8 * rate)


def _end_diastole(run: Run, signals: Signals, beat: float) -> Image:
    """From 0 to 1. Without an ECG: the base of the heart, with its arteries, stands highest just before systole."""
    if run.r_waves:
        away = np.abs(np.arange(len(signals.height))[:, None] - np.array(run.r_waves)).min(1)
        return np.exp(-((away / max(0.06 * beat, 0.7)) ** 2))
    rise = signals.height - _running_mean(signals.height, beat / 2)
    return np.clip(rise / 0.015, 0, 1)


def _level(signals: Signals) -> tuple[Image, float]:
    """The contrast of each frame, and of the emptiest. One odd frame is no injection."""
    level = np.minimum(signals.contrast, 1.05 * ndimage.median_filter(signals.contrast, 3, mode="mirror"))
    return level, level[signals.contrast > 0].min() if signals.contrast.any() else 0


def _filling(level: Image, empty: float) -> Image:
    return np.clip((level - empty) / (level.max() - empty + 1e-9), 0, 1)


def _fullest_stretch(run: Run, measure: Callable[[Sequence[int]], Signals]) -> tuple[range, Image, float]:
    """The frames worth a close look; and from skimming a long run, each frame's filling and the emptiest's contrast."""
    count, rate = len(run.frames), run.frame_rate or FRAMES.usual_rate
    length = max(round(FRAMES.window_seconds * rate), 30)
    if count <= max(FRAMES.long_run, 2 * length):
        return range(count), np.zeros(count), np.inf
    skimmed = range(0, count, max(round(FRAMES.skim_seconds * rate), 2))
    coarse, empty = _level(measure(skimmed))
    level = np.interp(np.arange(count), skimmed, coarse)
    start = int(np.clip(_running_mean(level, rate).argmax() - length // 2, 0, count - length))
    return range(start, start + length), _filling(level, empty), empty


def choose(run: Run) -> Choice:
    """The key frames of a run, or the one frame of a still."""
    if len(run.frames) == 1:
        return Choice((0,), np.ones(1), np.zeros(1))
    measure = measurer(run)
    window, filling, empty = _fullest_stretch(run, measure)
    step = max(
        min(round((run.frame_rate or FRAMES.usual_rate) / FRAMES.scored_rate), len(window) // FRAMES.fewest_scored), 1
    )
    scored = np.array(window[::step])
    waves = {int(np.abs(scored - wave).argmin()): wave for wave in run.r_waves if wave in window}
    scored[list(waves)] = list(waves.values())
    thinned = replace(run, frame_rate=run.frame_rate and run.frame_rate / step, r_waves=tuple(waves))
    found, motion = _choose(thinned, measure(scored.tolist()), empty), np.zeros(len(filling))
    filling[window], motion[window] = (np.interp(window, scored, each) for each in (found.filling, found.motion))
    return Choice(tuple(scored[list(found.frames)].tolist()), filling, motion, run.r_waves, found.steady)


def _choose(run: Run, signals: Signals, empty_elsewhere: float) -> Choice:
    level, empty = _level(signals)
    empty = min(empty, empty_elsewhere)
    filling = _filling(level, empty)
    beat = beat_length(run, signals.thumbnails[filling > 0.3])
    filled = filling >= min(0.55, filling.max())

    def relative(values: Image) -> Image:
        return values / (np.median(values[filled]) + 1e-9) - 1

    score = (
        0.3 * filling
        + 0.7 * _running_mean(filling, beat)
        + 0.3 * np.minimum(filling, np.append(filling[1:], filling[-1]))  # wash-out has not begun
        - 0.04 * np.minimum(relative(signals.motion), 1)
        - 0.06 * relative(_running_mean(signals.motion, beat))
        + 1.0 * np.clip(relative(signals.sharpness), -0.5, 0.15)
        - 0.5 * signals.cut_off
        - 0.03 * np.minimum(np.cumsum(filling > 0.8) / beat, 5)  # later beats bring blush, veins and panning
        + (0.25 if run.r_waves else 0.1) * _end_diastole(run, signals, beat)
    )
    frames: list[int] = []
    for frame in np.argsort(-score, kind="stable"):
        as_full = filling[frame] >= 0.8 * filling[frames[0]] if frames else filled[frame]
        if as_full and len(frames) < FRAMES.key_frames and all(abs(frame - other) > 0.7 * beat for other in frames):
            frames.append(int(frame))
    return Choice(tuple(frames), filling, signals.motion, run.r_waves, level.max() < FRAMES.injection * empty)


def supporting_frames(run: Run, choice: Choice, key_frame: int) -> list[int]:
    """The other frames on which lesions are sought: filled ones round the key frame, and the other key frames."""
    step = max(round(FRAMES.neighbour_seconds * (run.frame_rate or FRAMES.usual_rate)), 1)
    filled = choice.filling >= (0 if choice.steady else 0.55 * choice.filling[key_frame])
    step = max(min(step, int(filled.sum()) // (FRAMES.neighbours + 1)), 1)
    near = [index for index in range(key_frame % step, len(filled), step) if filled[index] and index != key_frame]
    near = sorted(near, key=lambda index: abs(index - key_frame))[: FRAMES.neighbours]
    other_beats = [index for index in choice.frames if all(abs(index - each) >= step for each in (key_frame, *near))]
    return [*near[: FRAMES.neighbours - len(other_beats)], *other_beats]
