import numpy as np
import pytest
from scipy.stats import norm

from pedcue.world.filters.stature import Footing, statures_m
from pedcue.world.parameters import ADULT_M, PARAMETERS

CAMERA_M = 1.3


def standing(stature_m, away_m, tilt=0.0, gain_sd=10.0):
    """Exactly measured. By default the rate at which they near says nothing."""
    gain = ADULT_M / stature_m
    return Footing(away_m * gain, CAMERA_M / away_m + tilt, 0.0, gain, gain_sd)


def estimate(*footings):
    return statures_m(list(footings), CAMERA_M, 0.002, 0.03)


def plain_statures_m(people, pitch_sd_rad, scale_sd_share):
    """Bayes' rule on a grid of [people, statures, tilts]."""
    p = PARAMETERS.stature
    x_m, feet, feet_sd, gain, gain_sd = np.transpose(people)[..., None, None]
    grid_m = (p.shortest_m + p.step_m * np.arange(25))[:, None]
    tilts = np.linspace(-1, 1, 25) * (p.steepest_slope + p.steepest_pitch_sds * pitch_sd_rad)
    child, adult = (
        norm.pdf(grid_m, p.child_m, p.child_sd_m),
        norm.pdf(grid_m, ADULT_M, p.adult_sd_m),
    )
    level, hill = (
        norm.pdf(tilts, 0, np.hypot(sd, pitch_sd_rad)) for sd in (p.level_sd_slope, p.hill_sd_slope)
    )
    sd = np.sqrt(p.uneven_sd_slope**2 + (p.kerb_sd_m / x_m) ** 2 + feet_sd**2)
    by_feet = norm.pdf(feet, CAMERA_M / (x_m * grid_m / ADULT_M) + tilts, sd)
    by_gain = norm.pdf(gain, ADULT_M / grid_m, np.hypot(gain_sd, scale_sd_share))
    joint = (by_feet + p.feet_floor_density) * (by_gain + p.gain_floor_density)
    joint *= p.child_share * child + (1 - p.child_share) * adult
    each = joint.sum(axis=1, keepdims=True)
    ground = ((1 - p.hill_share) * level + p.hill_share * hill) * each.prod(axis=0)
    posteriors = (joint / each * ground / ground.sum()).sum(axis=2)
    edges_m = p.shortest_m + p.step_m * (np.arange(26) - 0.5)
    return [np.interp(0.5, [0, *posterior.cumsum()], edges_m) for posterior in posteriors]


@pytest.mark.parametrize("count", [1, 2, 8])
def test_it_agrees_with_a_plain_grid(count):
    lows, highs = (5, 0.03, 0, 0.8, 0.05), (30, 0.2, 0.02, 1.6, 0.5)
    people = np.random.default_rng(count).uniform(lows, highs, (count, 5))
    found_m = statures_m([Footing(*each) for each in people], CAMERA_M, 0.01, 0.1)
    assert found_m == pytest.approx(plain_statures_m(people, 0.01, 0.1), abs=1e-6)


def test_the_feet_of_someone_near_tell_a_child_from_an_adult():
    assert estimate(standing(1.1, 6))[0] < 1.3 < 1.65 < estimate(standing(1.7, 6))[0]


def test_with_nothing_to_go_by_someone_is_an_adult():
    assert estimate(Footing(30, 0.04, 10.0, 1.0, 10.0)) == pytest.approx([ADULT_M], abs=0.02)


def test_the_rate_at_which_a_child_nears_tells_it_without_the_feet():
    assert estimate(Footing(30, 0.04, 10.0, ADULT_M / 1.1, 0.03)) == pytest.approx([1.1], abs=0.05)


def test_a_crowd_reveals_a_slope_and_a_child_stands_out_against_it():
    adults = [standing(1.7, away_m, tilt=-0.04) for away_m in np.linspace(8, 25, 6)]
    child = standing(1.15, 10, tilt=-0.04)
    assert estimate(child)[0] > 1.5
    assert estimate(*adults, child) == pytest.approx([1.7] * 6 + [1.15], abs=0.08)
