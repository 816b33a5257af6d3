import cv2
import numpy as np
import pytest

from angionode.plugin import InputError, open_run
from tests.support.files import small_frames


def write_video(path, codec):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 10, (80, 64))
    for level in range(0, 240, 10):
        writer.write(np.full((64, 80, 3), level, np.uint8))
    writer.release()
    return path


@pytest.mark.parametrize(("name", "codec"), [("run.avi", "MJPG"), ("run.mp4", "mp4v")])
def test_video_frames_in_any_order(tmp_path, name, codec):
    run = open_run(write_video(tmp_path / name, codec).rename(tmp_path / "100%d: no extension"))
    assert (len(run.frames), run.shape, run.frame_rate) == (24, (64, 80), 10)
    assert [run.frames[index].mean() for index in (20, 3, 4)] == pytest.approx([200, 30, 40], abs=4)


def test_a_truncated_video_is_named(tmp_path):
    path = write_video(tmp_path / "run.avi", "MJPG")
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"movi") + 2000])
    with pytest.raises(InputError, match="truncated"):
        open_run(path)


@pytest.mark.parametrize("form", ["grey", "colour", "16 bits"])
def test_stills(tmp_path, form):
    frame = small_frames(bits=16 if form == "16 bits" else 8)[3]
    cv2.imwrite(str(tmp_path / "still.png"), np.dstack([frame] * 3) if form == "colour" else frame)
    assert np.array_equal(open_run(tmp_path / "still.png").frames[0], frame)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_truncated_still_is_named(tmp_path, suffix):
    data = cv2.imencode(suffix, small_frames()[3])[1].tobytes()
    (tmp_path / "still").write_bytes(data[:-200])
    with pytest.raises(InputError, match="truncated"):
        open_run(tmp_path / "still")
