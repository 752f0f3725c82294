"""The camera's motion, read from rendered streets and from real footage."""

from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from pedcue import Bundle, Pipeline
from pedcue.perception.corners import find_corners, follow, pyramid
from pedcue.sources.video import read_video
from pedcue_trainer.simulate.render.film import film
from pedcue_trainer.simulate.scenario import Actor, Street
from support.stories import drive, mounted

BUNDLE = Bundle.load()


def texture(seed=0):
    rng = np.random.default_rng(seed)
    layers = [cv2.resize(rng.uniform(0, 80, (n * 9, n * 16, 3)), (1280, 720)) for n in (2, 6, 20)]
    return np.sum(layers, axis=0).astype(np.uint8)


def followed(before, after):
    levels = pyramid(before, 384)
    corners, _ = find_corners(levels)
    ends, kept = follow(levels, pyramid(after, 384), corners)
    return (ends - corners)[kept] * (1280, 720), kept.mean()


@pytest.mark.parametrize("moved_px", [(0, 0), (1, 0), (-2, 1), (7, -5), (-45, 9)])
def test_a_slide_is_measured_to_a_fraction_of_a_pixel(moved_px):
    moves_px, kept = followed(texture(), np.roll(texture(), moved_px, (1, 0)))
    assert kept > 0.7
    assert np.median(moves_px, axis=0) == pytest.approx(moved_px, abs=0.3)


def test_corners_are_not_found_again_in_another_picture():
    assert followed(texture(), texture(1))[1] < 0.1


def vehicle_after(*people, **how):
    world = drive(*people, seconds=1.6, size_px=(640, 360), **how)
    pipeline = Pipeline(world.scenario.settings, BUNDLE)
    return [pipeline.step(frame).message for frame, _ in film(world)][-1].vehicle


@pytest.mark.parametrize("kmh", [5, 40])
def test_the_speed_is_read_in_metres(kmh):
    assert vehicle_after(kmh=kmh).speed_mps == pytest.approx(kmh / 3.6, rel=0.2)


def test_a_bend_is_a_turn_and_a_camera_that_looks_aside_is_not():
    assert vehicle_after(street=Street(bend_radius_m=-60)).yaw_rate_dps == pytest.approx(
        -9.5, abs=1
    )
    assert vehicle_after(camera=mounted(yaw_deg=10)).yaw_rate_dps == pytest.approx(0, abs=0.4)


def test_people_who_cross_close_ahead_do_not_move_a_standing_vehicle():
    crossers = (Actor(1.5 + n / 2, n / 2 - 2.5, heading_deg=90, speed_kmh=5) for n in range(3))
    vehicle = vehicle_after(*crossers, kmh=0)
    assert (vehicle.speed_mps, vehicle.yaw_rate_dps) == pytest.approx((0, 0), abs=0.2)


def test_another_drive_is_a_cut_and_another_size_is_not(shared):
    one, other = (
        list(islice(read_video(shared / f"data/jaad/JAAD_clips/video_{number:04}.mp4"), 6))
        for number in (44, 32)
    )

    def cuts(frames):
        pipeline = Pipeline(bundle=BUNDLE)
        for index, frame in enumerate(frames):
            pipeline.step(replace(frame, t_s=index / 10))
            yield pipeline.measured.cycle.cut

    smaller = [replace(frame, image=cv2.resize(frame.image, (640, 360))) for frame in one[3:]]
    assert list(cuts(one[:3] + other[:3])) == [False] * 3 + [True, False, False]
    assert not any(cuts(one[:3] + smaller))


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3), (217, 385), (2160, 3840)])
def test_a_picture_of_any_size_keeps_its_level(shape):
    levels = pyramid(np.full((*shape, 4), 200, np.uint8)[::-1, :, :3], 384)
    assert all(level == pytest.approx(200, abs=0.01) for level in levels)
    wild = np.array([[0, 0], [1, 1], [-9, 9], [np.nan, np.inf]])
    assert not follow(levels, levels, wild)[1].any()
