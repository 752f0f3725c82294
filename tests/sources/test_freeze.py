"""A frozen camera against a still street."""

import io
from itertools import islice

import numpy as np
import pytest
from PIL import Image

from pedcue.sources.freeze import FreezeCheck
from pedcue.sources.video import read_video
from support.rig import blocks

STREET = blocks(640, 360)


def repeats(pictures):
    check = FreezeCheck()
    return [check.is_repeat(picture) for picture in pictures][1:]


def as_mjpeg(picture):
    Image.fromarray(picture).save(file := io.BytesIO(), "jpeg", quality=50)
    return np.asarray(Image.open(file))


def denoised(pictures):
    """A cheap camera's worst: each picture is mostly the one before, and then compressed."""
    mean = None
    for picture in pictures:
        mean = picture if mean is None else 0.9 * mean + 0.1 * picture
        yield as_mjpeg(mean.round().clip(0, 255).astype(np.uint8))


def through_a_sensor(scene, sigma=1.0):
    noise = np.random.default_rng(0)
    return (scene + noise.normal(0, sigma, scene.shape) for _ in range(15))


@pytest.mark.parametrize("encode", [np.copy, as_mjpeg])
@pytest.mark.parametrize(
    "clock", [np.s_[8:40, 8:200], np.s_[270:, 480:], np.s_[320:, :], np.s_[170:186, :]]
)
def test_a_running_clock_does_not_hide_a_frozen_picture(clock, encode):
    def at(second):
        picture = STREET.copy()
        picture[clock] = blocks(640, 360, seed=second + 1)[clock][..., :1]
        return encode(picture)

    assert all(repeats(map(at, range(5))))


@pytest.mark.parametrize("gain", [0.05, 1, 4], ids=["night", "day", "mostly saturated"])
def test_a_still_street_is_not_frozen_even_when_denoised_and_compressed(gain):
    assert not any(repeats(denoised(through_a_sensor(STREET * float(gain)))))


def test_a_row_of_lamps_in_the_black_is_not_frozen():
    lamps = np.full(STREET.shape, -50.0)
    lamps[170:180, np.arange(640) % 80 < 10] = 200
    assert not any(repeats(p.clip(0, 255).astype(np.uint8) for p in through_a_sensor(lamps)))


def test_without_any_noise_one_walker_is_enough():
    def at(step):
        picture = STREET.copy()
        picture[165:205, 20 + 2 * step : 30 + 2 * step] = step
        return picture

    assert not any(repeats(map(at, range(15))))


@pytest.mark.parametrize("level", [0, 255])
def test_a_flat_picture_is_left_to_be_named_for_what_it_is(level):
    assert not any(repeats([np.full_like(STREET, level)] * 3))


@pytest.mark.parametrize(("video", "first_frame"), [(48, 90), (65, 30)])
def test_real_footage_from_a_standing_car_is_never_a_repeat(shared, video, first_frame):
    frames = read_video(shared / f"data/jaad/JAAD_clips/video_{video:04}.mp4")
    pictures = [f.image[::2, ::2].copy() for f in islice(frames, first_frame, first_frame + 45)]
    assert not any(repeats(pictures))
    assert not any(repeats(denoised(pictures)))
