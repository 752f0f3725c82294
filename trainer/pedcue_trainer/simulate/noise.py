"""Adds to true boxes and angles the errors that the detector and the forests make."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.special import expit

from pedcue.geometry.angles import YAW_BINS, YAW_CENTRES_DEG
from pedcue.records import Boxes, Flags, Floats

# Below these heights of a person's box, nothing is read.
MIN_BODY_PX = 24
MIN_HEAD_PX = 48

# A box's errors in shares of its height, as measured on JAAD's training clips. Each also has a
# floor, in shares of the frame's height, which matters for small boxes.
BOX_HEIGHT_SD, BOX_HEIGHT_FLOOR_SD = 0.025, 0.0045
BOX_CENTRE_SD, BOX_CENTRE_FLOOR_SD = 0.02, 0.0015
BOX_WIDTH_SD = 0.05
BOX_CORRELATION_S = 0.3
BOX_JITTER = 0.6
"""The white noise of each detection, relative to those Gauss-Markov errors."""

MIN_DETECTED_SHARE = 0.055
"""Smaller people, as a share of the frame's height, are never detected."""
MISSED_SHARE = 0.05
PHANTOMS_PER_S, PHANTOM_S = 1.0, 0.4
# Errors of the visual motion: of the yaw rate, of the speed as shares, and of a standstill.
TURN_SD_DPS = 0.3
SPEED_BIAS, SPEED_SD, STILL_SD_MPS = 0.1, 0.2, 0.1
# The error of the kerb in the road map: a part in metres, and a share of the distance.
KERB_SD_M, KERB_SD_SHARE, KERB_CORRELATION_S = 0.15, 0.015, 0.7

_BINS = np.radians(YAW_CENTRES_DEG)


@dataclass(frozen=True)
class YawErrors:
    """A reading is evidence of sideways and of frontal facing, each with Gaussian noise."""

    sideways_sd: float
    frontal_sd: float
    flipped_share: float
    """The share of the time for which the evidence points the opposite way, in spells."""
    bias_share: float = 0.6
    """The share of the noise's variance that is a Gauss-Markov bias."""
    correlation_s: float = 2.0


# Set so that, once fused, they match the forests on JAAD's training clips: body view right 79% of
# the time and opposite 6%, and an AUC of 0.87 for looking.
BODY = YawErrors(sideways_sd=0.65, frontal_sd=0.9, flipped_share=0.15)
HEAD = YawErrors(sideways_sd=0.6, frontal_sd=0.8, flipped_share=0.03)


@dataclass(frozen=True)
class LogitNormal:
    """A probability whose log odds are normal."""

    mean: float
    sd: float
    correlation_s: float

    def draw(self, shape: tuple[int, ...], dt_s: float, rng: np.random.Generator) -> Floats:
        return expit(self.mean + self.sd * gauss_markov(rng, shape, dt_s, self.correlation_s))


# These match the scores on the training clips that the detector has not seen.
PERSON_SCORE, PHANTOM_SCORE = LogitNormal(0.35, 0.9, 0.3), LogitNormal(-1.2, 0.7, 0.3)
PERSON_PRESENCE, PHANTOM_PRESENCE = LogitNormal(2.7, 1.0, 0.3), LogitNormal(-0.8, 1.6, 1.0)
# Whether they ride: right for four in five of those who do, and for 95% of those who walk.
RIDER, WALKER = LogitNormal(1.3, 1.5, 1.0), LogitNormal(-2.5, 1.5, 1.0)


def gauss_markov(
    rng: np.random.Generator, shape: tuple[int, ...], dt_s: float, correlation_s: float
) -> NDArray[np.float64]:
    """A first-order Gauss-Markov process of unit variance, along the first axis."""
    kept = np.exp(-dt_s / correlation_s)
    fresh = rng.standard_normal(shape)
    fresh[1:] *= np.sqrt(1 - kept**2)
    return lfilter([1.0], [1.0, -kept], fresh, axis=0)


def histograms(
    view_yaw_deg: Floats, errors: YawErrors, dt_s: float, rng: np.random.Generator
) -> Floats:
    """[frames, ...] of true view yaw to [frames, ..., YAW_BINS]."""
    flipped = spells(view_yaw_deg.shape, errors.flipped_share, errors.correlation_s, dt_s, rng)
    yaw = np.radians(view_yaw_deg + 180 * flipped)
    shape = (*yaw.shape, 2)
    noise = np.sqrt(errors.bias_share) * gauss_markov(rng, shape, dt_s, errors.correlation_s)
    noise += np.sqrt(1 - errors.bias_share) * rng.standard_normal(shape)
    sd = np.array([errors.sideways_sd, errors.frontal_sd])
    evidence = np.stack([np.sin(yaw), np.cos(yaw)], axis=-1) + noise * sd
    expected = np.stack([np.sin(_BINS), np.cos(_BINS)], axis=-1)
    log_odds = -0.5 * (((evidence[..., None, :] - expected) / sd) ** 2).sum(axis=-1)
    odds = np.exp(log_odds - log_odds.max(axis=-1, keepdims=True)) + 0.1 / YAW_BINS
    return (odds / odds.sum(axis=-1, keepdims=True)).astype(np.float32)


def shaken(boxes: Boxes, frame_height_px: int, dt_s: float, rng: np.random.Generator) -> Boxes:
    """Adds the detector's errors to boxes of [frames, ..., 4]."""
    units = gauss_markov(rng, boxes.shape, dt_s, BOX_CORRELATION_S) + BOX_JITTER * rng.normal(
        size=boxes.shape
    )
    across, wider, top, bottom = np.moveaxis(units, -1, 0)
    height_px = boxes[..., 3] - boxes[..., 1]
    across *= np.hypot(BOX_CENTRE_SD * height_px, BOX_CENTRE_FLOOR_SD * frame_height_px)
    wider *= BOX_WIDTH_SD / 2 * height_px
    edge_px = np.hypot(BOX_HEIGHT_SD * height_px, BOX_HEIGHT_FLOOR_SD * frame_height_px) / np.sqrt(
        2
    )
    errors = np.stack([across - wider, top * edge_px, across + wider, bottom * edge_px], axis=-1)
    return (boxes + errors).astype(np.float32)


def misses(shape: tuple[int, ...], dt_s: float, rng: np.random.Generator) -> Flags:
    """[frames, ...] the short spells in which the detector overlooks someone in plain view."""
    return spells(shape, MISSED_SHARE, BOX_CORRELATION_S, dt_s, rng)


def spells(
    shape: tuple[int, ...],
    share: float,
    correlation_s: float,
    dt_s: float,
    rng: np.random.Generator,
) -> Flags:
    return gauss_markov(rng, shape, dt_s, correlation_s) < NormalDist().inv_cdf(share)
