"""What a yaw-rate sensor reads while the vehicle does not turn. It has no clock and no I/O."""

_PRIOR_SD_DPS = 0.5
_DRIFT_DPS2_PER_S = 0.1**2 / 600  # with temperature: 0.1 degrees a second in ten minutes
_LONGEST_STEP_S = 2.5

# Each kind of evidence has a noise density, which is a variance times the time that it persists.
_STANDSTILL_DPS2_S = 0.1**2 * 1
_COURSE_DPS2_S = 0.2**2 * 10
_STRAIGHT_DPS2_S = 0.3**2 * 10

_STANDSTILL_MPS = 0.05
_SETTLING_S = 2.0  # wheel sensors read 0 while the vehicle still creeps
_DRIVING_MPS = 5.0
_STRAIGHT_DPS = 1.0
_LARGEST_BIAS_DPS = 3.0
_COURSE_SPAN_S = 10.0


class YawRateBias:
    """A Kalman filter of one state, fed by a standstill, a GPS course, or else a straight road."""

    def __init__(self) -> None:
        self.bias_dps = 0.0
        self.variance_dps2 = _PRIOR_SD_DPS**2
        self._still_s = 0.0
        self._driving = False
        self._course_deg: float | None = None
        self._turned_deg = self._span_s = 0.0
        """The turn that the sensor has measured since that course, and the time that it took."""

    def advance(self, dt_s: float, reading_dps: float, speed_mps: float | None) -> None:
        """For each reading of the sensor, `dt_s` after the one before."""
        self.variance_dps2 += _DRIFT_DPS2_PER_S * dt_s
        self._turned_deg += reading_dps * dt_s
        self._span_s += dt_s
        speed_mps = speed_mps if dt_s <= _LONGEST_STEP_S else None
        still = speed_mps is not None and abs(speed_mps) < _STANDSTILL_MPS
        self._still_s = self._still_s + dt_s if still else 0.0
        self._driving = speed_mps is not None and speed_mps > _DRIVING_MPS
        if not self._driving or self._span_s > 2 * _COURSE_SPAN_S:
            self._course_deg = None
        straight = self._driving and abs(reading_dps - self.bias_dps) < _STRAIGHT_DPS
        if self._still_s > _SETTLING_S:
            self._update(reading_dps, dt_s, _STANDSTILL_DPS2_S)
        elif straight and self._course_deg is None:  # gentle bends left and right even out
            self._update(reading_dps, dt_s, _STRAIGHT_DPS2_S)

    def observe_course(self, course_deg: float) -> None:
        """Clockwise, as GPS gives it, whereas a yaw rate is positive to the left."""
        if self._course_deg is not None:
            if self._span_s < _COURSE_SPAN_S:
                return
            excess_deg = (self._turned_deg + course_deg - self._course_deg + 180) % 360 - 180
            self._update(excess_deg / self._span_s, self._span_s, _COURSE_DPS2_S)
        self._course_deg = course_deg if self._driving else None
        self._turned_deg = self._span_s = 0.0

    def _update(self, seen_dps: float, span_s: float, noise_dps2_s: float) -> None:
        if abs(seen_dps) <= _LARGEST_BIAS_DPS:
            weight = self.variance_dps2 * span_s
            gain = weight / (weight + noise_dps2_s)
            self.bias_dps += gain * (seen_dps - self.bias_dps)
            self.variance_dps2 *= 1 - gain
