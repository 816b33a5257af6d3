import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import filters as reference
from skimage import morphology

from angionode.plugin import Calibration
from angionode_coronary.images import sample
from angionode_coronary.vessels import filters, preprocess
from angionode_coronary.vessels.features import NAMES, Features, z_profile
from angionode_coronary.vessels.mask import otsu_threshold, vessel_mask
from angionode_coronary.vessels.network import VesselMaps
from angionode_coronary.vessels.pyramid import Pyramid

WIDTHS = np.geomspace(3, 30, 11)
INNER = np.s_[30:-30, 30:-30]


def tube(width, degrees=20, size=129):
    """Dark, round, one unit deep, through the middle."""
    y, x = np.mgrid[:size, :size] - size // 2
    across = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    return -np.sqrt(np.maximum(1 - (2 * across / width) ** 2, 0)).astype(np.float32)


def texture():
    return 8 * cv2.GaussianBlur(np.random.default_rng(0).standard_normal((129, 129), np.float32), (0, 0), 2)


def test_frangi_is_scikit_images():
    sigma = 10 * filters.SIGMA_PER_WIDTH
    theirs = reference.frangi(texture() * sigma**2, [sigma], gamma=0.5)
    # The two take derivatives with different kernels, which shows where an eigenvalue changes sign.
    assert np.percentile(np.abs(filters.frangi(texture(), 10) - theirs)[INNER], 99) < 0.03 * theirs.max()


def test_gradient_magnitude_is_scipys():
    sigma = 10 * filters.SIGMA_PER_WIDTH
    theirs = sigma * ndimage.gaussian_gradient_magnitude(texture(), sigma)
    assert np.abs(filters.gradient_magnitude(texture(), 10) - theirs)[INNER].max() < 0.03 * theirs.max()


def test_closing_is_scikit_images():
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
    assert np.array_equal(filters.closing(texture(), 9)[INNER], morphology.closing(texture(), disc)[INNER])


@pytest.mark.parametrize("respond", [filters.frangi, filters.matched, filters.gabor])
@pytest.mark.parametrize("degrees", [0, 20, 45, 100])
@pytest.mark.parametrize("width", [6, 14])
def test_a_tube_answers_most_near_its_own_width(respond, width, degrees):
    responses = [respond(tube(width, degrees), float(each))[64, 64] for each in WIDTHS]
    assert 0.65 < WIDTHS[np.argmax(responses)] / width < 1.55
    assert respond(-tube(width, degrees), width)[64, 64] < 0.3 * max(responses), "a bright line is no vessel"


def test_confidence_tells_shape_and_not_contrast():
    def confidence(image):
        return filters.confidence(image, 8, filters.matched(image, 8))

    assert confidence(tube(8))[64, 64] == pytest.approx(confidence(0.2 * tube(8))[64, 64], rel=0.01)
    assert confidence(tube(8))[64, 64] > 0.8
    assert np.median(confidence(np.random.default_rng(0).standard_normal((99, 99), np.float32))) < 0.2


def test_diffusion_smooths_along_a_vessel_and_keeps_its_depth():
    noisy = 2 * tube(4, 0) + np.random.default_rng(0).normal(0, 0.2, (129, 129)).astype(np.float32)
    axis = preprocess.diffused(noisy, 8)[:, 64]
    assert axis.std() < 0.75 * noisy[:, 64].std()
    assert axis.mean() < -1.7


def test_the_hats_deepen_a_vessel():
    enhanced = preprocess.top_bottom_hat(Pyramid(tube(6, size=256)), preprocess.scales(8))
    assert enhanced[128, 128] == pytest.approx(-2, abs=0.1)
    assert enhanced[128, 30] == pytest.approx(0, abs=0.01)


def test_scales_follow_the_calibration():
    assert preprocess.catheter_width(None, 2) == 8
    assert preprocess.catheter_width(Calibration((0.1, 0.1), "isocenter"), 2) == 10
    assert preprocess.scales(10)[::9] == pytest.approx([6.6, 63.3])


def test_z_profile_is_numpys():
    values = np.random.default_rng(0).random((50, 10), np.float32)
    spread = np.subtract(*np.percentile(values, (75, 25), axis=1))
    assert np.allclose(z_profile(values).T, [values.max(1), values.mean(1), values.var(1), spread], atol=1e-5)


def test_sampling_is_resizing():
    coarse, points = texture()[:64, :64].copy(), np.arange(0, 512 * 512, 37)
    assert np.allclose(sample([coarse], points)[:, 0], cv2.resize(coarse, (512, 512)).flat[points], atol=0.02)


def test_features_are_standardised_and_the_same_whichever_pixels_are_asked():
    rng = np.random.default_rng(0)
    image = np.uint8(150 + 50 * tube(12, size=512) + rng.normal(0, 3, (512, 512)))
    detail = VesselMaps(np.zeros((512, 512), np.float32), rng.random((1, 16, 256, 256), np.float32))
    features = Features(image, np.ones((512, 512), bool), detail, 8)
    points = rng.integers(512 * 512, size=20000)
    values = features.at(points)
    assert values.shape == (20000, len(NAMES)) == (20000, 38)
    assert np.abs(values[:, :37].mean(0)).max() < 0.2
    assert np.abs(values[:, :37].std(0) - 1).max() < 0.35
    assert np.allclose(features.at(points[:5]), values[:5], atol=1e-4)
    assert not features.bright()[256, 256]


def test_otsu_invents_vessels_in_an_empty_frame_and_the_fixed_threshold_does_not():
    probability, field = np.abs(cv2.resize(texture(), (512, 512))) / 20, np.ones((512, 512), bool)
    assert vessel_mask(probability > otsu_threshold(probability), field).any()
    assert not vessel_mask(probability, field).any()


def test_small_pieces_and_the_border_go():
    probability, field = np.zeros((512, 512)), np.ones((512, 512), bool)
    probability[10:17, 10:17] = probability[100:105, 100:110] = probability[300:340, 0:20] = 1
    field[:, :30] = False
    assert vessel_mask(probability, field).sum() == 50
