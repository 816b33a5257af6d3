"""Names from several frames."""

import numpy as np

from angionode_coronary.frames.following import SIZE, Motion
from angionode_coronary.segments.anatomy import Anatomy


def believing(artery, column, logit):
    arteries = np.zeros((8, 64, 64), np.float32)
    arteries[artery, :, column] = logit
    return Anatomy(np.zeros((26, 64, 64), np.float32), arteries, arteries[:1], np.zeros(25), 1, 1, 1)


def test_other_frames_outvote_the_key_frame_only_where_they_were_followed():
    x, y = np.meshgrid(*[np.arange(SIZE, dtype=np.float32)] * 2)
    moved_right = Motion(np.dstack([x + 10, y]), np.float32(y < SIZE / 2))
    key, other = believing(3, 20, 2), believing(1, 25, 2)
    winners = key.with_names_from([(other, moved_right)] * 2).arteries[:, :, 20].argmax(0)
    assert winners.tolist() == [1] * 32 + [3] * 32
    assert np.array_equal(key.with_names_from([]).arteries, key.arteries)
