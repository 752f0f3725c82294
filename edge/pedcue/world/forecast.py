"""Where someone will be: their filter's own prediction, run on with no further detection."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pedcue.records import Floats
from pedcue.world.ego.odometry import Odometry
from pedcue.world.filters.imm import Dynamics, Transition
from pedcue.world.tracking.track import Track

# The IMM allows one switch of mode in each step, so a long step would understate the spread.
_LONGEST_STEP_S = 0.25


class PredictedPath(NamedTuple):
    """Future places on the ground, in the axes that the vehicle has now: forward and left."""

    times_s: Floats
    """[T] counted from the last frame."""
    places_m: Floats
    """[T, 2] from the middle of the front bumper."""
    covariances_m2: Floats
    """[T, 2, 2] allowing for the uncertainty of their size, and that they may stop or turn."""


def forecast(
    track: Track, dynamics: Dynamics, odometry: Odometry, times_s: Sequence[float]
) -> PredictedPath:
    """Runs a copy of the track's filter on from the last detection cycle."""
    step = partial(
        Transition,
        dynamics,
        realigned_rad=0.0,
        lever_m=odometry.axle_m,
        camera_x_m=0.0,
        speed_sd_mps=0.0,
        heading_sd_rad=0.0,
        yaw_rate_sd_radps=0.0,
    )
    motion, since = track.motion.copy(), odometry.travel
    motion.predict(step(dt_s=since.dt_s, distance_m=since.distance_m, turn_rad=since.turn_rad))
    places_m, covariances_m2 = [], []
    for gap_s in np.diff(times_s, prepend=0.0).tolist():
        for _ in range(count := math.ceil(gap_s / _LONGEST_STEP_S)):
            motion.predict(step(dt_s=gap_s / count, distance_m=0.0, turn_rad=0.0))
        xx, xy, yy = track.place_covariance_m2(motion)
        places_m.append((motion.x_m, motion.y_m))
        covariances_m2.append(((xx, xy), (xy, yy)))
    return PredictedPath(np.array(times_s, float), np.array(places_m), np.array(covariances_m2))
