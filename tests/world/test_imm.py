"""The tuned IMM against a plain one, and against geometry."""

from types import SimpleNamespace

import numpy as np
import pytest

from pedcue.world.filters.imm import Dynamics, Imm, PositionFix, Transition
from pedcue.world.parameters import STATURE_SD_SHARE
from support.plain_imm import BEHAVIOUR, GAIN, SENSOR_BIAS_S, VX, VY, PlainImm, Y

DYNAMICS = Dynamics(BEHAVIOUR, SENSOR_BIAS_S)
STANDSTILL = {
    "dt_s": 0.0,
    "distance_m": 0.0,
    "turn_rad": 0.0,
    "realigned_rad": 0.0,
    "lever_m": 0.0,
    "speed_sd_mps": 0.0,
    "heading_sd_rad": 0.0,
    "yaw_rate_sd_radps": 0.0,
    "camera_x_m": 0.0,
}


def transition(**changes):
    return Transition(DYNAMICS, **STANDSTILL | changes)


def fix_at(x_m, y_m, sensor_m=(0.0, 0.0)):
    away = complex(x_m, y_m) - complex(*sensor_m)
    return PositionFix(*sensor_m, np.angle(away), abs(away), 0.05 * abs(away), 0.08, 0.6)


def following(places_m, scale_sd_share=0.0, **travel):
    """A filter that has had a fix every 0.1 s."""
    imm = Imm(DYNAMICS, fix_at(*places_m[0]), scale_sd_share)
    for n, place_m in enumerate(places_m):
        if n:
            imm.predict(transition(dt_s=0.1, **travel))
        imm.revise_mode_prior(DYNAMICS, 0, 1, 1, 1)
        imm.update(fix_at(*place_m))
    return imm


@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_the_plain_filter_after_every_step(seed):
    def assert_alike():
        mean, covariance = plain.combined()
        vy = np.transpose([plain.means[:, VY], plain.covariances[:, VY, VY]])
        for ours, theirs in [
            (tuned.mode_probabilities, plain.probabilities),
            (tuned.mode_vy, vy),
            (tuned.mean, mean),
            (tuned.covariance, covariance),
        ]:
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)

    rng = np.random.default_rng(seed)
    sensor_m = rng.uniform(-2, 1, 2)
    first = fix_at(rng.uniform(30, 50), rng.uniform(-8, 8), sensor_m)
    tuned, plain = Imm(DYNAMICS, first, 0.1), PlainImm(first, 0.1)
    tuned.update(first)
    plain.update(first)
    for n in range(1, 40):
        lows, highs = (
            (0.03, 0, -0.05, -0.01, 0, 0, 0, 0, -2),
            (0.2, 0.8, 0.05, 0.01, 3, 1.5, 0.05, 0.03, 0),
        )
        step = dict(zip(STANDSTILL, rng.uniform(lows, highs), strict=True))
        resized, missed, outlier, rescaled = (n % each == 0 for each in (3, 5, 7, 11))
        tuned.predict(transition(**step))
        plain.predict(SimpleNamespace(**step))
        assert_alike()
        if missed:
            continue
        if rescaled:
            tuned.rescale_range(1.2, *sensor_m)
            plain.rescale_range(1.2, *sensor_m)
        if resized:
            tuned.rescale(factor := rng.uniform(0.9, 1.1), *sensor_m)
            plain.rescale(factor, *sensor_m)
        appearance = rng.random(), *rng.uniform(0.1, 3, 3)
        tuned.revise_mode_prior(DYNAMICS, *appearance)
        plain.revise_mode_prior(*appearance)
        place_m = tuned.x_m * rng.normal(1, 0.05), tuned.y_m + rng.normal(4 * outlier, 0.15)
        fix = fix_at(*place_m, sensor_m)
        tuned.update(fix)
        plain.update(fix)
        assert_alike()


def test_a_quarter_turn_to_the_left_puts_what_was_ahead_on_the_right():
    imm = following([(20 + 0.1 * n, 0.13 * n) for n in range(30)])
    x, y, vx, vy = imm.mean[:4]
    assert vx > 0.1 and vy > 1
    imm.predict(transition(turn_rad=np.pi / 2))
    assert imm.mean[:4] == pytest.approx([y, -x, vy, -vx])


@pytest.mark.parametrize(
    ("vx_mps", "vy_mps", "mode"), [(0, 0, 0), (2, 0, 1), (0, 1.3, 2), (0, -1.3, 3), (0, 4.5, 5)]
)
def test_a_steady_walk_is_known_for_what_it_is(vx_mps, vy_mps, mode):
    imm = following([(5 + 0.1 * n * vx_mps, 0.1 * n * vy_mps) for n in range(40)])
    assert np.argmax(imm.mode_probabilities) == mode
    assert (imm.mean[VX], imm.mean[VY]) == pytest.approx((vx_mps, vy_mps), abs=0.5)


def test_one_wild_fix_hardly_moves_a_settled_track():
    imm = following([(10, 0)] * 30 + [(10, 5)])
    assert abs(imm.mean[Y]) < 0.1
    assert imm.mode_probabilities[0] > 0.5


def test_sensors_at_any_place_and_bearing_agree_on_one_person():
    imm = Imm(DYNAMICS, fix_at(-4, 3, (-1, 1)), 0)
    for sensor_m in [(-1, 1), (-8, 0), (2, -1)] * 5:
        imm.update(fix_at(-4, 3, sensor_m))
    assert (imm.x_m, imm.y_m) == pytest.approx((-4, 3))


def test_someone_short_nears_faster_than_the_vehicle_drives():
    imm = following([(1.2 * (35 - n), 3) for n in range(30)], distance_m=1.0)
    gain, sd = imm.gain_likelihood()
    assert gain == pytest.approx(1.2, abs=sd / 2) and sd < STATURE_SD_SHARE


def test_a_new_size_gives_the_track_that_right_fixes_would_have_given():
    too_far = following([(1.25 * (30 - n), 1.25 * 3) for n in range(20)], distance_m=1.0)
    too_far.rescale(0.8, 0, 0)
    assert too_far.mean[:2] == pytest.approx([11, 3], abs=0.15)
    assert too_far.mean[GAIN] == pytest.approx(1, abs=0.03)
