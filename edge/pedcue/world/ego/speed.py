"""The vehicle's speed from one source: a Kalman filter on speed and acceleration."""

import math

from pedcue.world.parameters import COMMON, PARAMETERS

P = PARAMETERS.odometry


class SpeedFilter:
    def __init__(self) -> None:
        self.mps, self._acceleration_mps2 = P.usual_mps, 0.0
        self._variance, self._covariance = P.usual_mps**2, 0.0
        self._acceleration_variance = P.acceleration_sd_mps2**2
        self._unmeasured_s = math.inf

    @property
    def known(self) -> bool:
        return self._unmeasured_s < P.manoeuvre_s

    @property
    def sd_mps(self) -> float:
        return math.sqrt(self._variance)

    @property
    def braking_mps2(self) -> float:
        """The deceleration less one standard deviation, so that noise is not taken for braking."""
        return max(-self._acceleration_mps2 - math.sqrt(self._acceleration_variance), 0.0)

    @property
    def gaining_mps2(self) -> float:
        """How fast the vehicle gains speed, forward or in reverse; 0 while it slows."""
        return max(math.copysign(1, self.mps) * self._acceleration_mps2, 0.0)

    def predict(self, dt_s: float) -> None:
        self._unmeasured_s += dt_s
        kept = math.exp(-dt_s / P.manoeuvre_s)
        span_s = P.manoeuvre_s * (1 - kept)
        moved_mps = self.mps + self._acceleration_mps2 * span_s
        self.mps = moved_mps if moved_mps * self.mps > 0 else 0.0  # brakes do not reverse
        grown = self._variance + dt_s * (2 * self._covariance + dt_s * self._acceleration_variance)
        self._covariance = kept * (self._covariance + span_s * self._acceleration_variance)
        self._variance = min(grown, P.usual_mps**2)
        self._acceleration_mps2 *= kept
        self._acceleration_variance += (1 - kept**2) * (
            P.acceleration_sd_mps2**2 - self._acceleration_variance
        )

    def update(self, speed_mps: float, sd_mps: float) -> None:
        error = speed_mps - self.mps
        if not self.known:
            self._variance, self._covariance = max(self._variance, error**2), 0.0
        error_variance = self._variance + sd_mps**2
        excess = max(abs(error) / (COMMON.doubt_sds * math.sqrt(error_variance)), 1.0)
        error_variance *= excess
        gain, acceleration_gain = self._variance / error_variance, self._covariance / error_variance
        self.mps += gain * error
        self._acceleration_mps2 += acceleration_gain * error / excess
        self._acceleration_variance -= acceleration_gain * self._covariance
        # An outlier may be the first sign that the estimate itself is wrong.
        self._variance *= (1 - gain) * math.sqrt(excess)
        self._covariance *= 1 - gain
        self._unmeasured_s = 0.0
