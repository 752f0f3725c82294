import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pedcue.forest import CropFrontEnd, resample
from support.random_models import hard_crops

IMAGE = cv2.resize(hard_crops((18, 32, 3))[20], (320, 180))


def apart(one, other):
    return np.abs(one.astype(int) - other).max()


@pytest.mark.parametrize(
    ("shape", "method"),
    [((50, 77), cv2.INTER_AREA), ((9, 5), cv2.INTER_AREA), ((401, 500), cv2.INTER_LINEAR)],
)
def test_resampling_matches_opencv(shape, method):
    ours = resample(IMAGE, [0, 0, 320, 180], shape)[0]
    assert apart(ours, cv2.resize(IMAGE, shape[::-1], interpolation=method)) <= 3


def test_the_edge_repeats_outside_the_image():
    crop = resample(IMAGE, [-10, -5, 330, 190], (195, 340))[0]
    np.testing.assert_array_equal(crop, np.pad(IMAGE, ((5, 10), (10, 10), (0, 0)), "edge"))


def test_padded_and_reversed_views_read_as_packed_ones():
    padded = np.zeros((180, 333, 4), np.uint8)
    padded[:, :320, :3] = IMAGE
    views = padded[:, :320, :3], IMAGE[..., ::-1].copy()[..., ::-1], IMAGE[::-1].copy()[::-1]
    out = np.zeros((1, 40, 50, 3), np.uint8)
    for view in views:
        resample(view, [30.5, 20.25, 320, 180], (20, 30), out[:, 5:25, 10:40])
        np.testing.assert_array_equal(
            out[:, 5:25, 10:40], resample(IMAGE, [30.5, 20.25, 320, 180], (20, 30))
        )
    assert not out[:, :5].any() and not out[:, :, 40:].any()


@given(
    st.lists(st.floats(width=32), min_size=4, max_size=4), st.integers(1, 40), st.integers(0, 255)
)
def test_any_region_of_a_flat_image_is_flat(region, side, level):
    assert (
        resample(np.full((7, 300, 3), level, np.uint8), region, (side, 41 - side)) == level
    ).all()


@pytest.mark.parametrize(
    ("channels", "cell_px"), [("pixels", 1), ("grey", 1), ("gradients", 4), ("hog", 6)]
)
def test_light_and_contrast_are_taken_out(channels, cell_px):
    front = CropFrontEnd(48, 48, channels, cell_px)
    crop = resample(IMAGE[..., [1, 1, 1]], [0, 0, 90, 90], (48, 48))
    bright, dim = front.features(crop), front.features(crop // 2 + 20)
    assert np.abs(bright.astype(int) - dim).mean() < 2 < bright.std()


@pytest.mark.parametrize(
    "front",
    [
        CropFrontEnd(256, 85),
        CropFrontEnd(256, 256, "grey"),
        CropFrontEnd(256, 256, "gradients", 8),
        CropFrontEnd(240, 240, "hog", 8),
    ],
)
def test_the_largest_crops_stay_within_seven_bits(front):
    assert front.features(hard_crops((front.height_px, front.width_px, 3), 11)).max() <= 127


def test_an_edge_lights_the_channel_of_its_direction():
    crop = np.zeros((1, 16, 16, 3), np.uint8)
    crop[:, :, 6:] = 200
    front = CropFrontEnd(16, 16, "gradients", 4)
    for quarter in range(4):
        sums = front.features(np.rot90(crop, -quarter, (1, 2)))[..., :12].sum(axis=(0, 1, 2))
        assert set(np.flatnonzero(sums)) == {(3 * quarter + step) % 12 for step in (-1, 0, 1)}


def test_a_crop_is_sized_by_the_height_of_its_box():
    box = np.array([[100, 200, 130, 300]], np.float32)
    by_height = CropFrontEnd(8, 8, crop_height=0.4, crop_width=0.2, crop_centre_y=0.1)
    np.testing.assert_allclose(by_height.regions(box), [[105, 190, 125, 230]])
    np.testing.assert_allclose(
        CropFrontEnd(8, 8, crop_height=2).regions(box), [[85, 150, 145, 350]]
    )
