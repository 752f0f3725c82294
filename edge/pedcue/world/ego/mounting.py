"""Where the camera points, learned from the direction of travel."""

import math

from pedcue.measurements import Mounting
from pedcue.settings.scene import Camera
from pedcue.world.parameters import COMMON, PARAMETERS

P = PARAMETERS.camera

_MOVED_RAD = math.radians(P.moved_deg)
# Weights are inverse variances.
_KNOWN_WEIGHT, _UNKNOWN_WEIGHT = math.radians(P.known_sd_deg) ** -2, _MOVED_RAD**-2


class AngleEstimate:
    """The weighted mean of a prior and of what has been observed since."""

    def __init__(self, given_deg: float | None) -> None:
        self.prior_rad, self._prior_weight = 0.0, _UNKNOWN_WEIGHT
        self.reference_rad: float | None = None
        """The angle that was given, or at which the estimate first settled."""
        self._sum = self._weight = self._recent_sum = self._recent_weight = self._seen_s = 0.0
        if given_deg is not None:
            self.expect(given_deg)

    def expect(self, angle_deg: float) -> None:
        if self.reference_rad is None:
            self.reference_rad = self.prior_rad = math.radians(angle_deg)
            self._prior_weight = _KNOWN_WEIGHT

    @property
    def rad(self) -> float:
        total = self.prior_rad * self._prior_weight + self._sum
        return total / (self._prior_weight + self._weight)

    @property
    def sd_rad(self) -> float:
        return (self._prior_weight + self._weight) ** -0.5

    @property
    def settled(self) -> bool:
        return self._weight > _KNOWN_WEIGHT

    @property
    def moved(self) -> bool:
        return self.reference_rad is not None and abs(self.rad - self.reference_rad) > _MOVED_RAD

    def update(self, angle_rad: float, sd_rad: float, span_s: float) -> None:
        weight = min(span_s / COMMON.flow_bias_s, 1) / sd_rad**2
        kept = math.exp(-span_s / P.recent_memory_s)
        self._recent_sum = kept * self._recent_sum + weight * angle_rad
        self._recent_weight = kept * self._recent_weight + weight
        self._seen_s += span_s
        outlier_variance = COMMON.outlier_sds**2 * (sd_rad**2 + self.sd_rad**2)
        weight /= 1 + (angle_rad - self.rad) ** 2 / outlier_variance
        kept = math.exp(-span_s / P.memory_s)
        self._sum = kept * self._sum + weight * angle_rad
        self._weight = kept * self._weight + weight

        recent_rad = self._recent_sum / self._recent_weight
        off_rad = abs(recent_rad - self.rad) - COMMON.doubt_sds * self._recent_weight**-0.5
        if off_rad > _MOVED_RAD / 2 and self._seen_s > P.recent_memory_s / 2:
            # The camera was knocked, so older observations no longer hold.
            self.prior_rad, self._prior_weight = recent_rad, _UNKNOWN_WEIGHT
            self._sum = self._weight = self._recent_sum = self._recent_weight = self._seen_s = 0.0
        if self.reference_rad is None and self.settled:
            self.reference_rad = self.rad


class Extrinsics:
    """The camera's pitch, down, and its yaw, to the left."""

    def __init__(self, camera: Camera) -> None:
        self.pitch, self.yaw = AngleEstimate(camera.pitch_deg), AngleEstimate(camera.yaw_deg)
        self._horizons = 0

    @property
    def moved(self) -> bool:
        return self.pitch.moved or self.yaw.moved

    @property
    def has_reference(self) -> bool:
        return None not in (self.pitch.reference_rad, self.yaw.reference_rad)

    @property
    def learned(self) -> Mounting | None:
        """None until both angles have settled."""
        if not (self.pitch.settled and self.yaw.settled):
            return None
        pitch_deg, yaw_deg = (round(math.degrees(each.rad), 2) for each in (self.pitch, self.yaw))
        return Mounting(pitch_deg, yaw_deg)

    def recall(self, mounting: Mounting) -> None:
        """Starts from an earlier drive's angles, unless the settings give them."""
        self.pitch.expect(mounting.pitch_deg)
        self.yaw.expect(mounting.yaw_deg)

    def update_pitch_prior(self, pitch_rad: float) -> None:
        """Averages the horizon's rough pitch into the prior, while there is no reference."""
        self._horizons += 1
        self.pitch.prior_rad += (pitch_rad - self.pitch.prior_rad) / self._horizons
