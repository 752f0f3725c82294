"""The vehicle's own motion, from what it reports and what the picture shows.

Angles are in radians, positive to the left.
"""

import math
from dataclasses import dataclass

from pedcue.lens import Lens
from pedcue.measurements import Flow, Look
from pedcue.messages import Motion
from pedcue.records import MAX_SPEED_MPS, MAX_YAW_RATE_DPS, VehicleMotion
from pedcue.scene.aim import Aim
from pedcue.scene.speed import Speed
from pedcue.settings import Settings

USUAL_CAMERA_HEIGHT_M = 1.3
# Shares by which a speed is out of true: for an unknown lens or height, and as reported.
_UNKNOWN_SCALE_SD, _REPORTED_SCALE_SD = 0.27, 0.03
_REPORTED_SD_MPS = 0.15
_SCALE_MEMORY_S = 1.0
_DISPUTED_AFTER_S, _DISPUTE_FADES_S = 0.4, 5.0

_YAW_RATE_DRIFT = math.radians(8) ** 2
_REPORTED_RATE_SD, _UNKNOWN_RATE_SD = math.radians(0.3), math.radians(1.5)
_TURN_ERROR_PER_M = math.radians(0.03)
"""What parallax leaves in a turn that is read from the picture."""
_BEND_MEMORY_S, _WEAVE = 0.5, math.radians(1.5)
_STEERING_MEMORY_S, _STEERS_ON_S = 0.05, 0.2
_BRISKEST_STEERING = math.radians(45)
"""Per second squared. A faster change is a step in a report, and will not go on."""

# The direction of travel is read only at this speed, on a bend no tighter than this.
_AIMING_MPS, _AIMING_RADIUS_M = 2.5, 60.0
_FOCUS_SD = math.radians(0.6)


@dataclass(slots=True)
class Travel:
    """Since the last look."""

    dt_s: float = 0.0
    distance_m: float = 0.0
    turn: float = 0.0
    swing: float = 0.0
    sink: float = 0.0
    """How far all bearings moved left and down for other causes: a nod, or a new aim."""


class Ego:
    def __init__(self, settings: Settings) -> None:
        self._camera, self._standstill_mps = settings.camera, settings.cues.standstill_mps
        self.lever_m = max(settings.vehicle.bumper_to_rear_axle_m - self._camera.to_bumper_m, 0.0)
        """From the rear axle, about which the vehicle turns, to the camera."""
        self.lens = Lens(self._camera, (1, 1))
        self.aim = Aim(self._camera)
        self.travel = Travel()
        self.bend_rate = 0.0
        """The yaw rate that the path is expected to follow."""
        self._smoothed_rate = self._steering = 0.0
        self._aimed = self.aim.pitch.value, self.aim.yaw.value
        self._report = VehicleMotion()
        self._reported, self._pictured = Speed(), Speed()
        self._pictured_scale_sd = 0.3
        self._dispute = 0.0
        self.disputed = False
        self._rate, self._rate_variance = 0.0, 1.0

    @property
    def is_told(self) -> bool:
        """There is a reported speed, and it is believed."""
        return self._report.speed_mps is not None and not self.disputed

    @property
    def sees_speed(self) -> bool:
        return self._pictured.known

    @property
    def knows_speed(self) -> bool:
        return self.is_told or self.sees_speed

    @property
    def speed_mps(self) -> float:
        if self._report.speed_mps is not None and not self.disputed:
            return self._report.speed_mps
        # Noise must not add up to a drive while the vehicle waits.
        return self._pictured.mps if abs(self._pictured.mps) > self._standstill_mps / 2 else 0.0

    @property
    def speed_sd_mps(self) -> float:
        return _REPORTED_SD_MPS / 3 if self.is_told else self._pictured.sd_mps

    @property
    def scale_sd(self) -> float:
        """The share by which the speed may be out, in the metres that people are placed in."""
        if self.is_told:
            return _UNKNOWN_SCALE_SD if self._camera.hfov_deg is None else _REPORTED_SCALE_SD
        unknown_height = self._camera.height_m is None
        return math.hypot(self._pictured_scale_sd, _UNKNOWN_SCALE_SD * unknown_height)

    @property
    def spare_mps(self) -> float:
        """By how much a disputed report is the faster, and so the more careful."""
        return max((self._report.speed_mps or 0.0) - self.speed_mps, 0.0)

    @property
    def braking_mps2(self) -> float:
        return (self._reported if self.is_told else self._pictured).braking_mps2

    @property
    def rate_sd(self) -> float:
        """Of the turning that has been taken out of people's tracks."""
        parallax = _TURN_ERROR_PER_M * (abs(self.speed_mps) + 3)
        return min(math.hypot(math.sqrt(self._rate_variance), parallax), _UNKNOWN_RATE_SD)

    @property
    def reversing(self) -> bool:
        return self._report.reversing and not (self.disputed and self.speed_mps > 0)

    def message(self) -> Motion:
        seen, report = self._pictured.known, self._report
        rate_dps = math.degrees(self._smoothed_rate) if seen else None
        rate_dps = rate_dps if report.yaw_rate_dps is None else report.yaw_rate_dps
        return Motion(
            round(self.speed_mps, 2) if self.knows_speed else None,
            None if rate_dps is None else round(rate_dps, 2) + 0.0,
            "camera" if seen and not self.is_told else report.source,
        )

    def advance(self, dt_s: float, report: VehicleMotion, size_px: tuple[int, int] | None) -> None:
        """For each frame or fault."""
        if size_px and size_px != self.lens.size_px:
            self.lens = Lens(self._camera, size_px)
            self.lens.aim(*self._aimed)
        speed_mps = _within(report.speed_mps, MAX_SPEED_MPS)
        rate_dps = _within(report.yaw_rate_dps, MAX_YAW_RATE_DPS)
        self._report = VehicleMotion(speed_mps, rate_dps, report.source, report.reversing)
        self._reported.advance(dt_s)
        self._pictured.advance(dt_s)
        if speed_mps is None or not self.sees_speed:
            self._dispute, self.disputed = 0.0, False
        if speed_mps is not None:
            self._reported.see(speed_mps, _REPORTED_SD_MPS)

        self._rate_variance += _YAW_RATE_DRIFT * dt_s
        if rate_dps is not None:
            self._rate, self._rate_variance = math.radians(rate_dps), _REPORTED_RATE_SD**2
        elif self.is_told and abs(self.speed_mps) < self._standstill_mps:
            self._rate, self._rate_variance = 0.0, 1e-12  # what slides past is traffic
        elif not self._pictured.known:
            self._rate *= math.exp(-dt_s)
        self.travel.dt_s += dt_s
        self.travel.distance_m += dt_s * self.speed_mps
        self.travel.turn += dt_s * self._rate

    def see(self, look: Look) -> Travel:
        """Takes in a look, and gives the travel since the one before."""
        travel, flow, lens = self.travel, look.flow, self.lens
        width, height = lens.size_px
        focal = lens.focal_px / width
        if flow:
            before_mps, before_rate = self.speed_mps, self._rate
            self._see_speed(flow, focal)
            self._see_turn(flow, focal)
            span_s = min(flow.span_s, travel.dt_s)
            travel.distance_m += span_s * (self.speed_mps - before_mps)
            travel.turn += span_s * (self._rate - before_rate)
            travel.sink = flow.shift[1] / focal
            self._see_focus(flow, focal)
        self._follow_steering(travel.dt_s)
        if look.horizon is not None and self.aim.pitch.reference is None:
            self.aim.see_horizon(lens.aim_for([lens.centre_px[0], look.horizon * height])[0])
        before, self._aimed = self._aimed, (self.aim.pitch.value, self.aim.yaw.value)
        lens.aim(*self._aimed)
        travel.sink += self._aimed[0] - before[0]
        travel.swing = self._aimed[1] - before[1]
        self.travel = Travel()
        return travel

    def _follow_steering(self, dt_s: float) -> None:
        """Weaving is smoothed away, but steering into a bend is followed at once, and is expected
        to go on for a moment: a path that is only half turned sweeps the pavement."""
        change = self._rate - self._smoothed_rate
        change *= -math.expm1(-dt_s * (1 + (change / _WEAVE) ** 2) / _BEND_MEMORY_S)
        self._smoothed_rate += change
        steering = min(max(change / max(dt_s, 1e-3), -_BRISKEST_STEERING), _BRISKEST_STEERING)
        self._steering += (steering - self._steering) * -math.expm1(-dt_s / _STEERING_MEMORY_S)
        self.bend_rate = self._smoothed_rate + _STEERS_ON_S * self._steering

    def _see_speed(self, flow: Flow, focal: float) -> None:
        to_mps = focal * (self._camera.height_m or USUAL_CAMERA_HEIGHT_M) / flow.span_s
        speed_mps, sd_mps, pictured = flow.growth * to_mps, flow.growth_sd * to_mps, self._pictured
        if abs(speed_mps) > MAX_SPEED_MPS:
            return
        share = min(sd_mps / max(abs(speed_mps), 1e-3), 0.5)
        blend = -math.expm1(-flow.span_s / _SCALE_MEMORY_S) if pictured.known else 1.0
        # The error of the horizon, against a road that lies about 8 degrees below it, counts twice.
        scale_sd = math.hypot(0.7 * share, min(self.aim.pitch.sd * 14, 0.25))
        self._pictured_scale_sd += blend * (scale_sd - self._pictured_scale_sd)
        # A reading that is too low must not count for more because of it.
        expected_mps = abs(pictured.mps) if pictured.known else 0.0
        pictured.see(speed_mps, math.hypot(max(sd_mps, share * expected_mps), 0.05))
        self._check_report(flow.span_s)

    def _check_report(self, span_s: float) -> None:
        told_mps, seen_mps = self._report.speed_mps, self._pictured.mps
        if told_mps is None:
            return
        unknowns = (self._camera.hfov_deg, self._camera.height_m).count(None)
        scale_sd = math.hypot(self._pictured_scale_sd, _UNKNOWN_SCALE_SD * unknowns**0.5, 0.2)
        slack_mps, ratio = 0.8 + self._pictured.sd_mps, math.exp(2 * scale_sd)
        low, high = seen_mps - slack_mps, seen_mps + slack_mps
        if not min(low / ratio, low * ratio) <= told_mps <= max(high * ratio, high / ratio):
            self._dispute = min(self._dispute + span_s / _DISPUTED_AFTER_S, 3.0)
        else:  # at a standstill a stuck 0 is right, which proves nothing
            lasts_s = _DISPUTED_AFTER_S if abs(told_mps) > slack_mps else _DISPUTE_FADES_S
            self._dispute = max(self._dispute - span_s / lasts_s, 0.0)
        self.disputed = self._dispute > (0.0 if self.disputed else 1.0)

    def _see_turn(self, flow: Flow, focal: float) -> None:
        rate, sd = (each / focal / flow.span_s for each in (flow.shift[0], flow.shift_sd))
        if abs(rate) <= math.radians(MAX_YAW_RATE_DPS):
            variance = self._rate_variance + (2 * sd) ** 2
            gain = self._rate_variance / max(variance, (rate - self._rate) ** 2 / 9)
            self._rate += gain * (rate - self._rate)
            self._rate_variance *= 1 - gain

    def _see_focus(self, flow: Flow, focal: float) -> None:
        speed_mps = self._pictured.mps
        if flow.focus and speed_mps > max(_AIMING_MPS, abs(self._rate) * _AIMING_RADIUS_M):
            pitch, yaw = self.lens.aim_for([each * self.lens.size_px[0] for each in flow.focus])
            yaw_sd, pitch_sd = (math.hypot(2 * sd / focal, _FOCUS_SD) for sd in flow.focus_sd)
            self.aim.pitch.see(pitch, pitch_sd, flow.span_s)
            # In a bend, a camera ahead of the rear axle travels a little sideways.
            self.aim.yaw.see(yaw + self._rate * self.lever_m / speed_mps, yaw_sd, flow.span_s)


def _within(value: float | None, limit: float) -> float | None:
    return float(value) if value is not None and abs(value) <= limit else None
