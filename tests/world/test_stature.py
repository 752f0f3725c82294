import numpy as np
import pytest
from scipy.stats import norm

from pedcue.world.filters.stature import SizeEvidence, sizes_m
from pedcue.world.parameters import ADULT_M, COMMON, PARAMETERS

CAMERA_M = 1.3
UPRIGHT, LOW = (1, 0, 0), (0, 1, 0)


def standing(size_m, away_m, tilt=0.0, gain_sd=10.0, posture=UPRIGHT):
    """Someone measured exactly and so far taken for an adult, with no evidence from their speed."""
    gain = ADULT_M / size_m
    return SizeEvidence(
        ADULT_M, away_m * gain, CAMERA_M / away_m + tilt, 0.0, gain, gain_sd, posture
    )


def estimate(*evidence):
    return sizes_m(list(evidence), CAMERA_M, 0, 0.002, 0.03)


def plain_sizes_m(people, postures, camera_sd_m, pitch_sd_rad, scale_sd_share):
    """Bayes' rule on a grid of [people, sizes, tilts]."""
    p = PARAMETERS.stature
    size_m, range_m, feet, feet_sd, gain, gain_sd = np.transpose(people)[..., None, None]
    grid_m = (0.55 + 0.05 * np.arange(30))[:, None]
    tilts = np.linspace(-1, 1, 25) * (0.08 + 2 * pitch_sd_rad)
    child, adult, low, lying = norm.pdf(
        grid_m,
        np.array([p.child_m, ADULT_M, p.low_m, p.lying_m])[:, None, None],
        np.array([p.small_sd_m, p.adult_sd_m, p.small_sd_m, p.small_sd_m])[:, None, None],
    )
    level, hill = (
        norm.pdf(tilts, 0, np.hypot(sd, pitch_sd_rad)) for sd in (p.level_sd_slope, p.hill_sd_slope)
    )
    range_m = range_m * grid_m / size_m
    sd = np.sqrt(p.level_sd_slope**2 + (p.kerb_sd_m**2 + camera_sd_m**2) / range_m**2 + feet_sd**2)
    by_feet = norm.pdf(feet, CAMERA_M / range_m + tilts, sd)
    by_gain = norm.pdf(gain, size_m / grid_m, np.hypot(gain_sd, scale_sd_share * size_m / ADULT_M))
    is_sunken = feet > CAMERA_M / range_m + tilts + sd
    floor = p.feet_floor_density * np.where(is_sunken, p.uneven_share, 1)
    joint = (by_feet + floor) * (by_gain + COMMON.gross_error_share)
    upright = p.child_share * child + (1 - p.child_share) * adult
    joint *= np.tensordot(postures, [upright, low, lying], 1)
    each = joint.sum(axis=1, keepdims=True)
    ground = ((1 - p.uneven_share) * level + p.uneven_share * hill) * each.prod(axis=0)
    posteriors = (joint / each * ground / ground.sum()).sum(axis=2)
    edges_m = 0.55 + 0.05 * (np.arange(31) - 0.5)
    small = posteriors[:, grid_m[:, 0] < (p.child_m + ADULT_M) / 2].sum(axis=1)
    quantiles = np.where(small >= p.small_probability, small / 2, (1 + small) / 2)
    pairs = zip(quantiles, posteriors, strict=True)
    return [np.interp(quantile, [0, *each.cumsum()], edges_m) for quantile, each in pairs]


@pytest.mark.parametrize("count", [1, 2, 8])
def test_it_agrees_with_a_plain_grid(count):
    lows, highs = (1, 5, 0.03, 0, 0.8, 0.05), (1.8, 30, 0.2, 0.02, 1.6, 0.5)
    rng = np.random.default_rng(count)
    people, postures = rng.uniform(lows, highs, (count, 6)), rng.dirichlet([1, 1, 1], count)
    evidence = [
        SizeEvidence(*each, posture) for each, posture in zip(people, postures, strict=True)
    ]
    found_m = sizes_m(evidence, CAMERA_M, 0.1, 0.01, 0.1)
    assert found_m == pytest.approx(plain_sizes_m(people, postures, 0.1, 0.01, 0.1), abs=1e-6)


def test_someone_seen_to_be_low_is_small_though_their_feet_are_too_far_off_to_say():
    assert estimate(standing(1.0, 40, posture=LOW))[0] < 1.2 < 1.5 < estimate(standing(1.0, 40))[0]


def test_the_feet_of_someone_near_tell_a_child_from_an_adult():
    assert estimate(standing(1.1, 6))[0] < 1.3 < 1.65 < estimate(standing(1.7, 6))[0]


def test_with_nothing_to_go_by_someone_is_an_adult():
    assert estimate(SizeEvidence(ADULT_M, 30, 0.04, 10.0, 1.0, 10.0, UPRIGHT)) == pytest.approx(
        [ADULT_M], abs=0.02
    )


def test_the_rate_at_which_a_child_nears_tells_it_without_the_feet():
    assert estimate(
        SizeEvidence(ADULT_M, 30, 0.04, 10.0, ADULT_M / 1.1, 0.03, UPRIGHT)
    ) == pytest.approx([1.1], abs=0.05)


def test_a_crowd_reveals_a_slope_and_a_child_stands_out_against_it():
    adults = [standing(1.7, away_m, tilt=-0.04) for away_m in np.linspace(8, 25, 6)]
    child = standing(1.15, 10, tilt=-0.04)
    assert estimate(child)[0] > 1.5
    assert estimate(*adults, child) == pytest.approx([1.7] * 6 + [1.15], abs=0.08)


def test_the_doubt_of_a_size_spans_child_and_adult_until_the_feet_settle_it():
    hidden_feet = SizeEvidence(ADULT_M, 30, 0.04, 10.0, 1.0, 10.0, UPRIGHT)
    near = SizeEvidence(ADULT_M, 5, CAMERA_M / 5, 0.0, 1.0, 0.02, UPRIGHT)
    estimate(hidden_feet), estimate(near)
    assert hidden_feet.size_sd_m > 0.18 and 0.02 < near.size_sd_m < 0.08
