"""How high the camera is, if the settings do not say, learned from the people whom it has seen.

On level ground someone's feet lie below the horizon by their apparent height, times the camera's
height over their stature.
"""

import numpy as np

from pedcue.world.parameters import COMMON, PARAMETERS

P, STATURE = PARAMETERS.camera, PARAMETERS.stature

_HEIGHTS_M = np.geomspace(0.3, 4, 48)
_LOG_PRIOR = -0.5 * (np.log(_HEIGHTS_M / P.usual_height_m) / COMMON.unset_sd_share) ** 2
_KINDS = (
    (1 - STATURE.child_share, STATURE.adult_m, STATURE.adult_sd_m),
    (STATURE.child_share, STATURE.child_m, STATURE.small_sd_m),
)


class HeightEstimate:
    def __init__(self, given_m: float | None) -> None:
        self.is_given = given_m is not None
        self.m = given_m or P.usual_height_m
        self.sd_m = 0.0 if given_m else COMMON.unset_sd_share * self.m
        self._log_likelihood = np.zeros(len(_HEIGHTS_M))

    def update(self, height_slope: float, feet_slope: float, tilt_sd_slope: float) -> None:
        """Call this once for each upright person, after their track has ended.

        A child who was counted while in view would raise the camera, and then pass for an adult.
        """
        density = np.full(len(_HEIGHTS_M), STATURE.feet_floor_density)
        for share, stature_m, sd_m in _KINDS:
            expected = height_slope * _HEIGHTS_M / stature_m
            sd = np.hypot(tilt_sd_slope, expected * np.hypot(sd_m, STATURE.kerb_sd_m) / stature_m)
            density += share * np.exp(-0.5 * ((feet_slope - expected) / sd) ** 2) / (2.5 * sd)
        self._log_likelihood += np.log(density) - self._log_likelihood / P.height_memory_count
        odds = np.exp((log_odds := _LOG_PRIOR + self._log_likelihood) - log_odds.max())
        self.m = float(np.average(_HEIGHTS_M, weights=odds))
        self.sd_m = float(np.average((_HEIGHTS_M - self.m) ** 2, weights=odds) ** 0.5)
