import subprocess
import tracemalloc
import zlib

import numpy as np
import pytest
from pydicom import uid

from angionode import recent
from angionode.dicom.read.codecs import Codec
from angionode.plugin import InputError, open_run
from tests.support.files import (
    LOSSLESS,
    decoded,
    item,
    relabelled_as_xa,
    save,
    small_frames,
    smooth_frames,
    with_malformed_item,
    xa,
)
from tests.support.needs import program


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
def test_lossless_forms_are_exact(path, syntax, bits):
    frames = small_frames(bits=bits)
    assert np.array_equal(decoded(save(xa(frames, syntax, bits), path)), frames)


@pytest.mark.parametrize(("syntax", "bits"), [(uid.JPEGBaseline8Bit, 8), (uid.JPEGExtended12Bit, 12), (uid.HTJ2K, 8)])
def test_lossy_forms_are_close(path, syntax, bits):
    frames = small_frames(bits=bits)
    assert np.abs(decoded(save(xa(frames, syntax, bits), path)) - frames.astype(int)).mean() < 2**bits / 100


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_several_fragments_a_frame_and_no_offset_table(path, syntax):
    assert np.array_equal(decoded(save(xa(syntax=syntax, fragments=3), path)), small_frames())


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1, uid.JPEG2000Lossless])
def test_eight_bits_in_sixteen(path, syntax):
    run = xa(syntax=syntax) if syntax.is_compressed else xa(small_frames().astype(np.uint16), bits=8)
    run.BitsAllocated = 16
    assert np.array_equal(decoded(save(run, path)), small_frames())


def test_monochrome1_signed_and_unused_bits(path):
    frames = small_frames(bits=12)
    forms = [
        xa(4095 - frames, bits=12, PhotometricInterpretation="MONOCHROME1"),
        xa((frames.astype(np.int16) - 2048).view(np.uint16), bits=12, PixelRepresentation=1),
        xa(frames | 0x8000, bits=12),
    ]
    for form in forms:
        assert np.array_equal(decoded(save(form, path)), frames)


def test_a_log_runs_faulty_lut_is_not_applied(path):
    lut = item(LUTDescriptor=[256, 0, 8], ModalityLUTType="US")
    lut.add_new("LUTData", "US", list(range(0, 256 * 14, 14)))
    run = xa(PixelIntensityRelationship="LOG", ModalityLUTSequence=[lut])
    assert np.array_equal(decoded(save(run, path)), small_frames())


def test_an_icon_is_not_the_image(path):
    icon = item(Rows=8, Columns=8, BitsAllocated=8)
    icon.add_new("PixelData", "OB", bytes(64))
    assert np.array_equal(decoded(save(xa(IconImageSequence=[icon]), path)), small_frames())


def test_no_preamble_and_no_file_meta(path):
    run = xa()
    del run.file_meta
    run.save_as(path, implicit_vr=True)
    assert np.array_equal(decoded(path), small_frames())


@pytest.mark.parametrize("stated", [4, 6])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1, uid.RLELossless])
def test_a_wrong_number_of_frames_is_named(path, syntax, stated):
    with pytest.raises(InputError, match="Number of Frames"):
        open_run(save(xa(syntax=syntax, NumberOfFrames=stated), path))


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1])
def test_every_truncation_is_named(path, syntax):
    whole = save(xa(syntax=syntax), path).read_bytes()
    for length in [*range(132, 900), *range(900, len(whole) - 8, 997)]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            open_run(path)


def test_a_frame_cut_short_inside_a_whole_file(path):
    whole = save(xa(syntax=uid.JPEGBaseline8Bit), path).read_bytes()
    end = whole.index(b"\xff\xd9")
    path.write_bytes(whole[: end - 300] + bytes(302) + whole[end + 2 :])
    with pytest.raises(InputError, match="frame 1 cannot be decoded"):
        decoded(path)


def test_a_codestream_of_another_size_than_the_header(path):
    with pytest.raises(InputError, match="frame 1 cannot be decoded"):
        decoded(save(xa(syntax=uid.JPEGLosslessSV1, Rows=80, Columns=64), path))


def nested(depth):
    return [item(ContentSequence=nested(depth - 1))] if depth else []


@pytest.mark.parametrize(
    ("elements", "message"),
    [
        ({"NumberOfFrames": 3001}, "3,001 frames is past the limit of 3,000"),
        ({"Rows": 65535}, "pixels on a side is past the limit of 4,096"),
        ({"Columns": 8}, "under the limit of 64"),
        ({"ContentSequence": nested(20)}, "nested sequences is past the limit of 16"),
        ({"EncapsulatedDocument": bytes(33 * 2**20)}, "bytes of header is past the limit"),
        ({"PhotometricInterpretation": "RGB"}, "Photometric Interpretation"),
        ({"PixelAspectRatio": [9, 1]}, "aspect ratio is past the limit of 8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits_and_unsupported_forms_are_named(path, elements, message):
    with pytest.raises(InputError, match=message):
        open_run(save(xa(**elements), path))


def test_a_malformed_item_is_named(path):
    with pytest.raises(InputError, match="malformed"):
        open_run(with_malformed_item(path))


def test_real_codecs_agree(datasets, path):
    def as_xa(name):
        return decoded(relabelled_as_xa(datasets / "xa" / f"{name}.dcm", path))

    reference = as_xa("cerebral-rle")
    for name in ("j2k", "jpeg-lossless", "jpeg-ls"):
        assert np.array_equal(as_xa(f"cerebral-{name}"), reference)
    assert np.abs(as_xa("cerebral-jpeg-extended") - reference.astype(int)).mean() < 3


def test_a_wrong_offset_table_does_not_matter(datasets):
    wrong, right = (decoded(datasets / "xa" / f"catheter-{name}.dcm") for name in ("wrong-offset-table", "old-dates"))
    assert np.abs(wrong - right.astype(int)).mean((1, 2)).max() < 2


@pytest.mark.parametrize(("shape", "padding"), [((65, 67), 1), ((65, 67), 5), ((64, 80), 2), ((64, 80), 512)])
def test_padding_after_each_frame(path, shape, padding):
    frames = small_frames(6, shape)
    padded = b"".join(frame.tobytes() + bytes(padding) for frame in frames)
    assert np.array_equal(decoded(save(xa(frames, PixelData=padded), path)), frames)
    at_the_end = frames.tobytes() + bytes(6 * padding if padding in (2, 5) else 0)
    assert np.array_equal(decoded(save(xa(frames, PixelData=at_the_end), path)), frames)


def test_bytes_in_big_endian_words(path):
    run = xa(syntax=uid.ExplicitVRBigEndian)
    run.add_new("PixelData", "OW", small_frames().view(np.uint16).byteswap().tobytes())
    assert np.array_equal(decoded(save(run, path)), small_frames())


def test_a_deflated_run_is_read_in_any_order_and_in_little_memory(path):
    frames = smooth_frames(1, (512, 512)) // 64 + np.arange(160, dtype=np.uint8)[:, None, None]
    save(xa(frames, uid.DeflatedExplicitVRLittleEndian), path)
    tracemalloc.start()
    read = open_run(path).frames
    assert all(np.array_equal(read[index], frames[index]) for index in (159, 0, 8, 7, 100, 101))
    assert tracemalloc.get_traced_memory()[1] < frames.nbytes / 5
    tracemalloc.stop()
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="truncated"):
        open_run(path)


def test_recent_frames_are_decoded_once_and_no_caller_can_change_them(path, monkeypatch):
    calls, decode = [], Codec.decode
    monkeypatch.setattr(Codec, "decode", lambda *arguments: calls.append(1) or decode(*arguments))
    frames = open_run(save(xa(syntax=uid.JPEGLosslessSV1), path)).frames
    for _ in range(2):
        assert np.array_equal(list(frames), small_frames())
        frames[-1][:] = 0
    assert len(calls) == 5
    monkeypatch.setattr(recent, "KEPT_BYTES", 2 * frames[0].nbytes)
    assert np.array_equal([frames[index] for index in (0, 4, 1, 4)], small_frames()[[0, 4, 1, 4]])
    assert len(calls) == 6


def test_dcmtks_own_deflate(path, tmp_path):
    subprocess.run([program("dcmconv"), "+td", save(xa(), tmp_path / "plain"), path], check=True)
    assert np.array_equal(decoded(path), small_frames())


EMPTY_ITEM = b"\xfe\xff\x00\xe0" + bytes(4)
END = b"\xfe\xff\xdd\xe0" + bytes(4)


def sequence(content, vr=b"SQ", defined=True):
    start = b"\x40\x00\x30\xa7" + vr + bytes(2)
    return start + (len(content).to_bytes(4, "little") + content if defined else b"\xff" * 4 + content + END)


@pytest.mark.parametrize(
    ("crowd", "deflated", "message"),
    [
        (lambda: sequence(EMPTY_ITEM * 786_000), False, "items is past the limit of 50,000"),
        (lambda: sequence(EMPTY_ITEM * 786_000, defined=False), True, "items is past the limit of 50,000"),
        (lambda: sequence(bytes(8) * 786_000, b"UN"), False, "items is past the limit of 50,000"),
        (lambda: b"\x41\x00\x00\x10LO\0\0" * 786_000, False, "elements is past the limit of 200,000"),
    ],
    ids=["defined", "undefined", "unknown VR", "elements"],
)
def test_a_crowded_header_is_refused_before_it_is_parsed(path, crowd, message, deflated):
    syntax = uid.DeflatedExplicitVRLittleEndian if deflated else uid.ExplicitVRLittleEndian
    whole = save(xa(syntax=syntax), path).read_bytes()
    start = 144 + int.from_bytes(whole[140:144], "little")
    data = zlib.decompress(whole[start:], -15) if deflated else whole[start:]
    data = data.replace(b"\xe0\x7f\x10\x00", crowd() + b"\xe0\x7f\x10\x00", 1)
    path.write_bytes(whole[:start] + (zlib.compress(data, wbits=-15) if deflated else data))
    with pytest.raises(InputError, match=message):
        open_run(path)
