"""The IMM's errors are as large as it says: NEES and NIS, each over its degrees of freedom.

A consistent filter gives 1. People and vehicle are simulated in the ground's own axes, so none of
the filter's matrices is used to make the truth.
"""

from types import SimpleNamespace

import numpy as np
import pytest

from pedcue.world.filters.imm import Dynamics, Imm, PositionFix, Transition
from support import plain_imm as model

TRACKS, CYCLES, DT_S, BIAS_SHARE, SCALE_SD_SHARE = 200, 30, 0.1, 0.65, 0.1
CAMERA = complex(-1.5, 0.4)
DYNAMICS = Dynamics(model.BEHAVIOUR, model.SENSOR_BIAS_S)


def travel(speed_mps, yaw_rate_radps):
    return {
        "dt_s": DT_S,
        "distance_m": speed_mps * DT_S,
        "turn_rad": yaw_rate_radps * DT_S,
        "realigned_rad": 0.0,
        "lever_m": 3.0,
        "camera_x_m": CAMERA.real,
        "speed_sd_mps": 0.4,
        "heading_sd_rad": 0.01,
        "yaw_rate_sd_radps": 0.01,
    }


def simulate(step, rng):
    """For each cycle, every track's true x, y, vx and vy, and its fix. Vectors are complex."""

    def draw(modes):
        return rng.normal(model.USUAL[modes], model.USUAL_SD[modes])

    def any_modes():
        return rng.choice(7, TRACKS, p=model.WALKERS)

    kept, modes = model.decay(step), any_modes()
    drawn = draw(modes)
    velocity, biases = drawn[:, model.VX] + 1j * drawn[:, model.VY], drawn[:, model.SPEED :]
    gain = rng.normal(1, np.hypot(model.STATURE_SD_SHARE, SCALE_SD_SHARE), TRACKS)
    ahead_m = rng.uniform(15, 25, TRACKS) + 1.5 * CYCLES * step.distance_m
    person = (ahead_m + 1j * rng.uniform(-6, 6, TRACKS)) * np.exp(0.5j * CYCLES * step.turn_rad)
    axle, facing = np.full(TRACKS, -step.lever_m, complex), np.ones(TRACKS, complex)
    for _ in range(CYCLES):
        place, own = (person - axle) / facing - step.lever_m, velocity / facing
        errors = np.sqrt(BIAS_SHARE) * biases[:, 3:]
        errors += np.sqrt(1 - BIAS_SHARE) * rng.normal(size=errors.shape)
        ranges_m, bearings = np.abs(place - CAMERA), np.angle(place - CAMERA)
        fixes = [
            PositionFix(
                CAMERA.real,
                CAMERA.imag,
                bearing + 0.08 * across / range_m,
                range_m * (1 + 0.05 * along),
                0.05 * range_m,
                0.08,
                BIAS_SHARE,
            )
            for range_m, bearing, (along, across) in zip(ranges_m, bearings, errors, strict=True)
        ]
        yield np.transpose([place.real, place.imag, own.real, own.imag]), fixes

        switches = rng.random(TRACKS) > np.exp(-DT_S / model.BEHAVIOUR.sojourn_s)
        modes = np.where(switches, any_modes(), modes)
        state = np.zeros((TRACKS, 10))
        state[:, model.VX], state[:, model.VY], state[:, model.SPEED :] = own.real, own.imag, biases
        state[switches, 2:4] = draw(modes)[switches, 2:4]
        usual = model.USUAL[modes]
        state = usual + kept * (state - usual) + np.sqrt(1 - kept**2) * (draw(modes) - usual)
        velocity = (state[:, model.VX] + 1j * state[:, model.VY]) * facing
        biases = state[:, model.SPEED :]
        person = person + DT_S * velocity
        driven_m = gain * step.distance_m + DT_S * step.speed_sd_mps * biases[:, 0]
        course_rad = step.turn_rad / 2 - step.heading_sd_rad * biases[:, 1]
        axle = axle + driven_m * facing * np.exp(1j * course_rad)
        facing = facing * np.exp(
            1j * (step.turn_rad - DT_S * step.yaw_rate_sd_radps * biases[:, 2])
        )


def consistency(step, seed=0):
    """The means of NEES for position, NEES for velocity, and NIS."""

    def per_degree(error, covariance):
        return error @ np.linalg.solve(covariance, error) / len(error)

    transition, filters, scores = Transition(DYNAMICS, **step), [], []
    for truths, fixes in simulate(SimpleNamespace(**step), np.random.default_rng(seed)):
        if not filters:
            filters = [Imm(DYNAMICS, fix, SCALE_SD_SHARE) for fix in fixes]
            for imm, fix in zip(filters, fixes, strict=True):
                imm.revise_mode_prior(DYNAMICS, 0, 1, 1, 1)
                imm.update(fix)
            continue
        for imm, truth, fix in zip(filters, truths, fixes, strict=True):
            imm.predict(transition)
            nis = per_degree(*model.innovation(imm.mean, imm.covariance, fix)[:2])
            imm.update(fix)
            error, covariance = imm.mean[:4] - truth, np.array(imm.covariance)
            position, velocity = (per_degree(error[s], covariance[s, s]) for s in np.s_[:2, 2:4])
            scores.append((position, velocity, nis))
    return np.mean(scores, axis=0)


@pytest.mark.parametrize(
    ("speed_mps", "yaw_rate_radps"),
    [(0, 0), (10, 0), (6, 0.3)],
    ids=["stopped", "straight", "bend"],
)
def test_errors_are_as_large_as_the_filter_says(speed_mps, yaw_rate_radps):
    position, velocity, nis = consistency(travel(speed_mps, yaw_rate_radps))
    assert (position, velocity) == pytest.approx((1, 1), abs=0.2)
    assert nis == pytest.approx(1, abs=0.06)
