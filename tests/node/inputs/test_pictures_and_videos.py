import os
import subprocess

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image

from angionode.plugin import InputError, open_run
from tests.support.files import decoded, small_frames, smooth_frames
from tests.support.needs import program

FRAMES = smooth_frames(6)


def write_video(path, codec):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 10, (80, 64))
    for level in range(0, 240, 10):
        writer.write(np.full((64, 80, 3), level, np.uint8))
    writer.release()
    return path


@pytest.mark.parametrize(("name", "codec"), [("run.avi", "MJPG"), ("run.mp4", "mp4v")])
def test_video_frames_in_any_order(tmp_path, name, codec):
    run = open_run(write_video(tmp_path / name, codec).rename(tmp_path / os.fsdecode(b"100%d: caf\xe9")))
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


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".pgm", ".tif"])
def test_a_truncated_still_is_named(tmp_path, suffix):
    data = cv2.imencode(suffix, small_frames()[3])[1].tobytes()
    (tmp_path / "still").write_bytes(data[:-200])
    with pytest.raises(InputError, match="truncated"):
        open_run(tmp_path / "still")


@pytest.mark.parametrize("form", ["BMP", "PPM", "TIFF", "GIF", "WEBP", "JPEG2000", "TGA", "PCX"])
def test_any_format_that_pillow_opens(tmp_path, form):
    Image.fromarray(FRAMES[0]).save(tmp_path / "still", form, lossless=True)
    assert np.array_equal(decoded(tmp_path / "still"), FRAMES[:1])


@pytest.mark.parametrize("form", ["TIFF", "GIF", "PNG", "WEBP"])
def test_stacks_and_animations_are_runs(tmp_path, form):
    first, *others = map(Image.fromarray, FRAMES)
    first.save(tmp_path / "run", form, save_all=True, append_images=others, duration=100, lossless=True)
    run = open_run(tmp_path / "run")
    assert all(np.array_equal(run.frames[index], FRAMES[index]) for index in (4, 1, 5, 0, 2, 3))
    assert (len(run.frames), run.frame_rate) == (6, None if form == "TIFF" else 10)


def test_a_thumbnail_or_a_cover_is_no_frame(tmp_path):
    pictures = [Image.fromarray(frame) for frame in FRAMES]
    pictures[0].save(tmp_path / "run.tif", save_all=True, append_images=[*pictures[1:], pictures[0].resize((32, 24))])
    Image.new("L", pictures[0].size).save(
        tmp_path / "run.png", save_all=True, append_images=pictures, default_image=True
    )
    assert all(np.array_equal(decoded(tmp_path / name), FRAMES) for name in ("run.tif", "run.png"))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize(("orientation", "stored"), [(6, np.rot90), (2, np.fliplr), (5, np.transpose)])
def test_a_picture_is_turned_upright(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored(FRAMES[0])).save(path := tmp_path / f"still{suffix}", exif=exif, quality=100)
    assert open_run(path).shape == FRAMES[0].shape
    assert np.abs(decoded(path) - FRAMES[:1].astype(int)).mean() < 1


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm", ".jp2"])
@pytest.mark.parametrize("channels", [1, 3])
def test_twelve_bits_in_sixteen_are_all_kept(tmp_path, suffix, channels):
    deep = FRAMES[0].astype(np.uint16) * 16 + 5
    path = tmp_path / f"still{'.pgm' if (suffix, channels) == ('.ppm', 1) else suffix}"
    picture = np.dstack([deep] * channels).squeeze()
    path.write_bytes(imagecodecs.jpeg2k_encode(picture) if suffix == ".jp2" else cv2.imencode(path.suffix, picture)[1])
    assert np.array_equal(decoded(path)[0], deep)


@pytest.mark.parametrize("form", ["big-endian", "float", "colour"])
def test_deep_stacks(tmp_path, form):
    deep = FRAMES.astype(np.uint16) * 16 + 5
    if form == "colour":
        cv2.imwritemulti(str(tmp_path / "run.tif"), [np.dstack([frame] * 3) for frame in deep])
    else:
        first, *others = map(Image.fromarray, deep.astype(">u2") if form == "big-endian" else np.float32(deep / 4096))
        first.save(tmp_path / "run.tif", save_all=True, append_images=others)
    read = decoded(tmp_path / "run.tif")
    assert read.dtype == np.uint16
    assert np.allclose(read / read.max(), deep / deep.max(), atol=1e-4)


def test_pictures_past_a_limit_are_named(tmp_path):
    (tmp_path / "wide.pgm").write_bytes(b"P5 60000 60000 255 ")
    with pytest.raises(InputError, match="past the limit of 4,096"):
        open_run(tmp_path / "wide.pgm")
    page = Image.new("1", (64, 64))
    page.save(path := tmp_path / "long.gif")
    start, frame = path.read_bytes()[:-1].split(b",\0\0\0\0", 1)
    path.write_bytes(start + (b",\0\0\0\0" + frame) * 3001 + b";")
    with pytest.raises(InputError, match="frames is past the limit of 3,000"):
        open_run(path)


def test_postscript_is_never_run(tmp_path):
    Image.fromarray(FRAMES[0]).save(tmp_path / "still.eps")
    with pytest.raises(InputError, match="not a DICOM file, picture"):
        open_run(tmp_path / "still.eps")


def ffmpeg(*arguments):
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *arguments], check=True)
    return arguments[-1]


def test_a_video_trimmed_without_re_encoding_is_whole(tmp_path):
    whole = ffmpeg(
        "-i", write_video(tmp_path / "a.avi", "MJPG"), "-g", "100", "-pix_fmt", "yuv420p", tmp_path / "b.mp4"
    )
    trimmed = ffmpeg("-ss", "1", "-i", whole, "-c", "copy", "-movflags", "faststart", tmp_path / "c.mp4")
    assert cv2.VideoCapture(str(trimmed)).get(cv2.CAP_PROP_FRAME_COUNT) == 24
    assert np.array_equal(decoded(trimmed), decoded(whole)[10:])
    trimmed.write_bytes(trimmed.read_bytes()[:-40])
    with pytest.raises(InputError, match="truncated"):
        open_run(trimmed)


def test_a_videos_pixels_are_made_square(tmp_path):
    path = ffmpeg("-i", write_video(tmp_path / "a.avi", "MJPG"), "-vf", "setsar=2", tmp_path / "b.mp4")
    assert (open_run(path).grid.stored_shape, decoded(path).shape) == ((64, 80), (24, 64, 160))
