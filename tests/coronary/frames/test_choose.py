from dataclasses import replace

import numpy as np
import pytest

from angionode.plugin import Run
from angionode_coronary.frames.choose import choose, supporting_frames
from angionode_coronary.phantom import BEAT, injection
from angionode_coronary.research import datasets as data
from angionode_coronary.research.evaluation.context import as_run
from angionode_coronary.research.evaluation.runs import VARIATIONS


@pytest.fixture(scope="module")
def drawn():
    return injection(72)


def test_key_frames_are_filled_and_from_different_heartbeats(drawn):
    frames = choose(Run(drawn, (512, 512), 15)).frames
    assert len(frames) == 3
    assert 29 <= frames[0] <= 58, "every branch is filled"
    assert all(22 <= frame <= 60 for frame in frames), "the whole trunk is filled"
    assert np.diff(sorted(frames)).min() > 0.7 * BEAT


def test_r_waves_are_preferred(drawn):
    r_waves = tuple(range(4, 72, BEAT))
    assert choose(Run(drawn, (512, 512), 15, r_waves)).frames[0] in r_waves


@pytest.mark.parametrize("before", [0, 400, 830])
def test_a_long_run_is_skimmed_and_gives_the_same_frames(drawn, before):
    class Padded:
        """The drawn run, somewhere among its own empty frames."""

        read = 0

        def __len__(self):
            return 902

        def __getitem__(self, index):
            self.read += 1
            return drawn[index - before] if 0 <= index - before < len(drawn) else drawn[index % 8]

    frames, r_waves = Padded(), tuple(range(4, 72, BEAT))
    long = choose(Run(frames, (512, 512), 15, tuple(range((before + 4) % BEAT, 902, BEAT))))
    assert long.frames[0] - before == choose(Run(drawn, (512, 512), 15, r_waves)).frames[0]
    assert (long.steady, len(long.filling), frames.read < 250) == (False, 902, True)


def test_a_fast_run_is_scored_on_every_second_frame_and_at_its_r_waves(drawn):
    read, r_waves = set(), tuple(range(5, 72, BEAT))

    class Watched(list):
        def __getitem__(self, index):
            read.add(index)
            return super().__getitem__(index)

    choice = choose(Run(Watched(drawn), (512, 512), 15, r_waves))
    assert len(read) < 42
    assert choice.frames[0] in r_waves
    assert len(choice.filling) == len(choice.motion) == 72


def test_a_frame_that_a_user_gives_is_the_only_key_frame_and_the_other_heartbeats_support_it(drawn):
    chosen = choose(run := Run(drawn, (512, 512), 15))
    given = chosen.with_key_frame(index := chosen.frames[1] + 1)
    assert given.key_frames == (index,)
    assert {chosen.frames[0], chosen.frames[2]} <= set(supporting_frames(run, given, index))


def test_gain_and_offset_change_nothing(drawn):
    deep = drawn.astype(np.uint16) * 12 + 300
    assert choose(Run(deep, (512, 512), 15)).frames == choose(Run(drawn, (512, 512), 15)).frames


@pytest.mark.parametrize("count", [1, 2, 3, 30])
def test_a_blank_run_still_gets_a_frame(count):
    assert choose(Run(np.zeros((count, 64, 80), np.uint8), (64, 80))).frames[0] == 0


def test_the_real_run_is_picked_at_an_r_wave_with_and_without_its_ecg(real_run):
    assert choose(real_run).frames[0] in (52, 76)
    assert min(abs(choose(replace(real_run, r_waves=())).frames[0] - wave) for wave in (52, 76)) <= 2


@pytest.mark.parametrize("variation", VARIATIONS, ids=lambda variation: variation.__name__)
def test_the_cines(datasets, variation):
    rng, right = np.random.default_rng(0), 0
    for cine in data.cines(datasets):
        frames, wanted = variation(cine, [data.read_grey(path) for path in cine.frames], rng)
        right += choose(as_run(frames)).frames[0] in wanted
    assert right >= (25 if variation.__name__ == "shaken" else 28)
