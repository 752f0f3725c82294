"""The vehicle's speed from one source: a Kalman filter on speed and acceleration."""

import math

# With nothing to go by, a speed in town.
_USUAL_MPS, _UNKNOWN_SD_MPS = 4.0, 6.0
_ACCELERATION_SD_MPS2, _ACCELERATION_LASTS_S = 1.2, 2.0
_OUTLIER_DEVIATIONS = 2.0
_STALE_S = 1.5


class Speed:
    def __init__(self) -> None:
        self.mps, self._acceleration = _USUAL_MPS, 0.0
        self._variance, self._covariance = _UNKNOWN_SD_MPS**2, 0.0
        self._acceleration_variance = _ACCELERATION_SD_MPS2**2
        self._unseen_s = math.inf

    @property
    def known(self) -> bool:
        return self._unseen_s < _STALE_S

    @property
    def sd_mps(self) -> float:
        return math.sqrt(self._variance)

    @property
    def braking_mps2(self) -> float:
        """As much of it as is sure."""
        return max(-self._acceleration - math.sqrt(self._acceleration_variance), 0.0)

    def advance(self, dt_s: float) -> None:
        self._unseen_s += dt_s
        kept = math.exp(-dt_s / _ACCELERATION_LASTS_S)
        span_s = _ACCELERATION_LASTS_S * (1 - kept)
        moved_mps = self.mps + self._acceleration * span_s
        self.mps = moved_mps if moved_mps * self.mps > 0 else 0.0  # brakes do not reverse
        grown = self._variance + dt_s * (2 * self._covariance + dt_s * self._acceleration_variance)
        self._covariance = kept * (self._covariance + span_s * self._acceleration_variance)
        self._variance = min(grown, _UNKNOWN_SD_MPS**2)
        self._acceleration *= kept
        self._acceleration_variance += (1 - kept**2) * (
            _ACCELERATION_SD_MPS2**2 - self._acceleration_variance
        )

    def see(self, speed_mps: float, sd_mps: float) -> None:
        error = speed_mps - self.mps
        if not self.known:
            self._variance, self._covariance = max(self._variance, error**2), 0.0
        error_variance = self._variance + sd_mps**2
        excess = max(abs(error) / (_OUTLIER_DEVIATIONS * math.sqrt(error_variance)), 1.0)
        error_variance *= excess
        gain, acceleration_gain = self._variance / error_variance, self._covariance / error_variance
        self.mps += gain * error
        self._acceleration += acceleration_gain * error / excess
        self._acceleration_variance -= acceleration_gain * self._covariance
        # An outlier may be the first sign that the estimate itself is wrong.
        self._variance *= (1 - gain) * min(excess, 2.0)
        self._covariance *= 1 - gain
        self._unseen_s = 0.0
