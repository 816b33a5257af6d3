"""However a file stores its values, they decode to the clean frames."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import dcmread, uid

from angionode.errors import NotAngiographyError
from angionode.plugin import open_run
from tests.support.files import LOSSLESS, decoded, item, save, smooth_frames, xa

CLEAN = smooth_frames(4)
RGB = np.repeat(CLEAN[..., None], 3, axis=-1)
YBR = np.stack([CLEAN, *[np.full_like(CLEAN, 128)] * 2], axis=-1)
LUT_SHAPE = "PresentationLUTShape"


def with_sign(sign):
    properties = [item(PixelIntensityRelationshipSign=sign)]
    return {
        "SOPClassUID": uid.EnhancedXAImageStorage,
        "SharedFunctionalGroupsSequence": [item(FramePixelDataPropertiesSequence=properties)],
    }


POLARITIES = [
    (False, {}),
    (False, {LUT_SHAPE: "IDENTITY"}),
    (False, with_sign(1)),
    (False, {**with_sign(1), "PhotometricInterpretation": "MONOCHROME1", LUT_SHAPE: "INVERSE"}),
    (True, {"PhotometricInterpretation": "MONOCHROME1"}),
    (True, {"PhotometricInterpretation": "MONOCHROME1", LUT_SHAPE: "INVERSE"}),
    (True, {LUT_SHAPE: "INVERSE"}),
    (True, with_sign(-1)),
    (True, {**with_sign(-1), "PhotometricInterpretation": "MONOCHROME1", LUT_SHAPE: "INVERSE"}),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


@settings(max_examples=150)
@given(
    bits=st.sampled_from([8, 10, 12, 14, 16]),
    syntax=st.sampled_from(LOSSLESS),
    polarity=st.sampled_from(POLARITIES),
    signed=st.booleans(),
    at_the_top=st.booleans(),
    stretch=st.sampled_from([(1, 1), (1, 2), (2, 1), (1, 3)]),
)
def test_any_mix_gives_the_clean_frames(tmp_path_factory, bits, syntax, polarity, signed, at_the_top, stretch):
    clean = smooth_frames(2, (64, 512))
    clean = clean if bits == 8 else clean.astype(np.uint16) << (bits - 8)
    inverted, elements = polarity
    values = (2**bits - 1 - clean if inverted else clean).repeat(stretch[0], axis=1).repeat(stretch[1], axis=2)
    values = values ^ 2 ** (bits - 1) if signed else values
    shift = 8 * values.itemsize - bits if at_the_top else 0
    run = xa(values << shift, syntax, bits + shift, PixelAspectRatio=list(stretch[::-1]), **elements)
    run.BitsStored, run.PixelRepresentation = bits, int(signed)
    assert np.array_equal(decoded(save(run, tmp_path_factory.getbasetemp() / "mix")), clean)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1, uid.JPEG2000Lossless])
@pytest.mark.parametrize("stated", [8, 10])
def test_values_deeper_than_the_header_says(path, syntax, stated):
    deep = CLEAN.astype(np.uint16) << 4
    run = xa(deep, syntax, 12, BitsStored=stated, HighBit=stated - 1)
    run.BitsAllocated = 8 if syntax.is_compressed and stated == 8 else 16
    assert np.array_equal(decoded(save(run, path)), deep)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1])
def test_an_overlay_in_the_unused_bits_is_no_depth(path, syntax):
    deep = CLEAN.astype(np.uint16) << 2
    marked = deep.copy()
    marked[:, 40:60, 10:100:4] |= 0x1000
    assert np.array_equal(decoded(save(xa(marked, syntax, 16, BitsStored=10, HighBit=9), path)), deep)


def test_a_high_bit_that_the_values_contradict_is_ignored(path):
    deep = CLEAN.astype(np.uint16) * 4 + 1
    assert np.array_equal(decoded(save(xa(deep, bits=10, HighBit=15), path)), deep)


def test_signed_values_that_are_never_negative_keep_their_zero(path):
    deep = CLEAN.astype(np.uint16) << 4
    assert np.array_equal(decoded(save(xa(deep, PixelRepresentation=1), path)), deep)


def test_lossy_overshoot_is_clipped_but_a_deeper_lossy_stream_is_kept(path):
    bright = np.minimum(CLEAN.astype(np.uint16) * 7, 1023)
    assert decoded(save(xa(bright, uid.JPEGExtended12Bit, 12), path)).max() > 1023
    read = decoded(save(xa(bright, uid.JPEGExtended12Bit, 10), path))
    assert (read.max(), np.abs(read - bright.astype(int)).max() < 30) == (1023, True)
    deep = CLEAN.astype(np.uint16) << 4
    assert np.abs(decoded(save(xa(deep, uid.JPEGExtended12Bit, 10), path)) - deep.astype(int)).max() < 30


def palette(greys):
    run = xa(255 - CLEAN, PhotometricInterpretation="PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        run.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 8 * greys.itemsize])
        run.add_new(f"{colour}PaletteColorLookupTableData", "OW", greys[::-1].tobytes())
    return run


def paired():
    pairs = np.concatenate([CLEAN.reshape(-1, 2), np.full((CLEAN.size // 2, 2), 128, np.uint8)], axis=1)
    return xa(YBR, PhotometricInterpretation="YBR_FULL_422", PixelData=pairs.tobytes())


GREY_IN_COLOUR = {
    **{syntax.keyword: (lambda syntax=syntax: xa(RGB, syntax)) for syntax in LOSSLESS},
    "planar": lambda: xa(RGB, PlanarConfiguration=1, PixelData=RGB.transpose(0, 3, 1, 2).tobytes()),
    "YBR": lambda: xa(YBR, PhotometricInterpretation="YBR_FULL"),
    "YBR in RLE": lambda: xa(YBR, uid.RLELossless, PhotometricInterpretation="YBR_FULL"),
    "YBR in pairs": paired,
    "YBR in JPEG": lambda: xa(RGB, uid.JPEGBaseline8Bit, PhotometricInterpretation="YBR_FULL_422"),
    "YBR in JPEG 2000": lambda: xa(RGB, uid.JPEG2000Lossless, PhotometricInterpretation="YBR_RCT"),
    "palette of 8 bits": lambda: palette(np.arange(256, dtype=np.uint8)),
    "palette of 16 bits": lambda: palette(np.arange(256, dtype=np.uint16) * 257),
}


@pytest.mark.parametrize("form", GREY_IN_COLOUR)
def test_grey_that_is_stored_as_colour(path, form):
    error = np.abs(decoded(save(GREY_IN_COLOUR[form](), path)) - CLEAN.astype(int))
    assert error.mean() < 1 if form == "YBR in JPEG" else not error.any()


def test_a_coloured_trace_leaves_a_cine_a_run_but_makes_a_still_a_screenshot(path):
    traced = RGB.copy()
    traced[:, 90] = 0, 255, 0
    assert np.array_equal(decoded(save(xa(traced), path))[:, :90], CLEAN[:, :90])
    for picture in (traced[:1], np.stack([cv2.applyColorMap(frame, cv2.COLORMAP_JET) for frame in CLEAN])):
        with pytest.raises(NotAngiographyError, match="colour picture"):
            open_run(save(xa(picture, SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="XA"), path))


def test_the_siemens_sample_with_a_sign_of_minus_one(datasets, path):
    source = datasets / "xa" / "siemens-right-coronary.dcm"
    run, clean = dcmread(source), decoded(source)[40:44]
    run.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    run.set_pixel_data(255 - clean, "MONOCHROME2", 8)
    run.update(with_sign(-1))
    assert np.array_equal(decoded(save(run, path)), clean)


@pytest.mark.parametrize(
    ("elements", "logarithmic"),
    [
        ({"PixelIntensityRelationship": "LIN"}, False),
        ({"PixelIntensityRelationship": "DISP"}, False),
        ({"PixelIntensityRelationship": "LOG"}, True),
        ({"ImageType": ["DERIVED", "PRIMARY", "SINGLE PLANE", "SUBTRACTION"]}, True),
        ({"DerivationCodeSequence": [item(CodeValue="113062")]}, True),
    ],
)
def test_logarithmic_runs_are_told(path, elements, logarithmic):
    assert open_run(save(xa(**elements), path)).logarithmic is logarithmic
