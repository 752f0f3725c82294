"""The vehicle's own motion, from what it reports and what a camera sees. Left is positive."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from pedcue.messages import Motion
from pedcue.records import MAX_SPEED_MPS, MAX_YAW_RATE_DPS, Side, VehicleMotion
from pedcue.settings import Settings
from pedcue.world.ego.dispute import Dispute, agree
from pedcue.world.ego.speed import SpeedFilter
from pedcue.world.parameters import COMMON, LEAST_MOTION_MPS, PARAMETERS

P = PARAMETERS.odometry

_YAW_RATE_DRIFT = math.radians(P.yaw_rate_drift_dps) ** 2
_YAW_RATE_SD_RADPS, _WEAVE_RADPS = math.radians(P.yaw_rate_sd_dps), math.radians(P.weave_dps)
_STEERING_LIMIT_RADPS2 = math.radians(P.steering_limit_dps2)


class VisualMotion(NamedTuple):
    """The vehicle's motion over `span_s`, as a camera saw it."""

    span_s: float
    speed_mps: float
    speed_sd_mps: float
    yaw_rate_radps: float
    yaw_rate_sd_radps: float


@dataclass(slots=True)
class Travel:
    """How far the vehicle has driven and turned since the last detection cycle."""

    dt_s: float = 0.0
    distance_m: float = 0.0
    turn_rad: float = 0.0

    def __add__(self, more: "Travel") -> "Travel":
        return Travel(
            self.dt_s + more.dt_s, self.distance_m + more.distance_m, self.turn_rad + more.turn_rad
        )


class Odometry:
    def __init__(self, settings: Settings) -> None:
        self._camera, self._standstill_mps = settings.camera, settings.cues.standstill_mps
        self.axle_m = max(settings.vehicle.axle_m, self._camera.to_bumper_m)
        """From the bumper back to the rear axle, about which the vehicle turns."""
        self.travel = Travel()
        self.bend_radps = 0.0
        """The yaw rate that the path is expected to follow."""
        self.steering_radps2 = 0.0
        self._since_standstill_s = math.inf
        self.speed_dispute, self.yaw_rate_dispute = Dispute(), Dispute()
        self._report = VehicleMotion()
        self._reported, self._visual = SpeedFilter(), SpeedFilter()
        self._yaw_rate_radps, self._yaw_rate_variance = 0.0, 1.0
        self._smoothed_radps = 0.0

    @property
    def has_reported_speed(self) -> bool:
        """The vehicle reports a speed, and the picture does not dispute it."""
        return self._report.speed_mps is not None and not self.speed_dispute.holds

    @property
    def _has_reported_yaw_rate(self) -> bool:
        return self._report.yaw_rate_dps is not None and not self.yaw_rate_dispute.holds

    @property
    def has_visual_speed(self) -> bool:
        return self._visual.known

    @property
    def knows_speed(self) -> bool:
        return self.has_reported_speed or self.has_visual_speed

    @property
    def speed_mps(self) -> float:
        if self._report.speed_mps is not None and not self.speed_dispute.holds:
            return self._report.speed_mps
        # Noise must not add up to a drive while the vehicle waits.
        return self._visual.mps if abs(self._visual.mps) > LEAST_MOTION_MPS else 0.0

    @property
    def speed_sd_mps(self) -> float:
        return COMMON.still_sd_mps if self.has_reported_speed else self._visual.sd_mps

    @property
    def scale_sd_share(self) -> float:
        """The relative error between the speed's metres and those that people are placed in."""
        if self.has_reported_speed:
            return _unset_sd_share(self._camera.hfov_deg)
        return math.hypot(P.visual_scale_sd_share, _unset_sd_share(self._camera.height_m))

    @property
    def disputed_excess_mps(self) -> float:
        """By how much a disputed report exceeds the visual speed. Risk allows for both."""
        return max((self._report.speed_mps or 0.0) - self.speed_mps, 0.0)

    @property
    def braking_mps2(self) -> float:
        return (self._reported if self.has_reported_speed else self._visual).braking_mps2

    @property
    def yaw_rate_sd_radps(self) -> float:
        """With no reading at all, the vehicle is taken to keep to its lane."""
        return min(math.sqrt(self._yaw_rate_variance + _YAW_RATE_SD_RADPS**2), _WEAVE_RADPS)

    @property
    def reversing(self) -> bool:
        return self._report.reversing and not (self.speed_dispute.holds and self.speed_mps > 0)

    @property
    def indicator(self) -> Side | None:
        return self._report.indicator

    @property
    def turning_to(self) -> Side | None:
        """The side that the vehicle is turning to: by the yaw rate, or else by the indicator."""
        rate_radps = self._smoothed_radps
        if abs(rate_radps) > max(self.speed_mps / P.straight_least_radius_m, _WEAVE_RADPS):
            return "left" if rate_radps > 0 else "right"
        return self.indicator

    @property
    def moves_off(self) -> bool:
        """The vehicle has just begun to move. Only a speed from its wheels shows that at once."""
        speed_mps = abs(self.speed_mps)
        if self.has_reported_speed and self._report.source != "gps":
            speed_mps += COMMON.flow_bias_s * self._reported.gaining_mps2
        else:
            speed_mps -= max(LEAST_MOTION_MPS, COMMON.doubt_sds * self.speed_sd_mps)
        return (
            self._since_standstill_s < P.manoeuvre_s
            and abs(self.speed_mps) > COMMON.still_sd_mps
            and speed_mps >= self._standstill_mps
            and not self.braking_mps2
        )

    @property
    def sideslip_rad(self) -> float | None:
        """How far left of straight ahead the camera travels. None if too slow, or in a bend."""
        speed_mps, rate_radps = self._visual.mps, self._yaw_rate_radps
        if speed_mps > max(COMMON.slow_mps, abs(rate_radps) * P.straight_least_radius_m):
            return rate_radps * (self.axle_m - self._camera.to_bumper_m) / speed_mps
        return None

    def message(self) -> Motion:
        visual, reported, report = self.has_visual_speed, self.has_reported_speed, self._report
        rate_dps = math.degrees(self._smoothed_radps) if visual else None
        rate_dps = report.yaw_rate_dps if self._has_reported_yaw_rate else rate_dps
        return Motion(
            round(self.speed_mps, 2) if visual or reported else None,
            None if rate_dps is None else round(rate_dps, 2) + 0.0,
            "camera" if visual and not reported else report.source,
            report.indicator,
        )

    def advance(self, dt_s: float, report: VehicleMotion) -> None:
        """Call this for each frame or fault, with what the vehicle reports."""
        speed_mps = _within(report.speed_mps, MAX_SPEED_MPS)
        rate_dps = _within(report.yaw_rate_dps, MAX_YAW_RATE_DPS)
        self._report = VehicleMotion(
            speed_mps, rate_dps, report.source, report.reversing, report.indicator
        )
        self._reported.predict(dt_s)
        self._visual.predict(dt_s)
        if speed_mps is None or not self.has_visual_speed:
            self.speed_dispute.reset()
        if rate_dps is None or not self.has_visual_speed:
            self.yaw_rate_dispute.reset()
        if speed_mps is not None:
            self._reported.update(speed_mps, COMMON.still_sd_mps)

        stands = self.knows_speed and abs(self.speed_mps) < self._standstill_mps
        self._since_standstill_s = 0.0 if stands else self._since_standstill_s + dt_s

        self._yaw_rate_variance += _YAW_RATE_DRIFT * dt_s
        if rate_dps is not None and self._has_reported_yaw_rate:
            self._yaw_rate_radps = math.radians(rate_dps)
            self._yaw_rate_variance = _YAW_RATE_SD_RADPS**2
        elif self.has_reported_speed and abs(self.speed_mps) < self._standstill_mps:
            # A standing vehicle cannot turn, so what slides through the picture is traffic.
            self._yaw_rate_radps, self._yaw_rate_variance = 0.0, 1e-12
        elif not self.has_visual_speed:
            self._yaw_rate_radps *= math.exp(-dt_s / P.manoeuvre_s)
        self.travel.dt_s += dt_s
        self.travel.distance_m += dt_s * self.speed_mps
        self.travel.turn_rad += dt_s * self._yaw_rate_radps

    def end_cycle(self, seen: VisualMotion | None) -> Travel:
        """Returns the travel since the last detection cycle, corrected by the visual motion."""
        travel, self.travel = self.travel, Travel()
        if seen:
            before_mps, before_radps = self.speed_mps, self._yaw_rate_radps
            self._update_speed(seen)
            self._check_reported_yaw_rate(seen)
            self._update_yaw_rate(seen)
            span_s = min(seen.span_s, travel.dt_s)
            travel.distance_m += span_s * (self.speed_mps - before_mps)
            travel.turn_rad += span_s * (self._yaw_rate_radps - before_radps)
        self._follow_steering(travel.dt_s)
        return travel

    def _update_speed(self, seen: VisualMotion) -> None:
        if abs(seen.speed_mps) > MAX_SPEED_MPS:
            return
        visual = self._visual
        # Errors grow with the reading, so low readings would otherwise be given more weight.
        share = seen.speed_sd_mps / max(abs(seen.speed_mps), seen.speed_sd_mps * COMMON.doubt_sds)
        sd_mps = max(seen.speed_sd_mps, share * (abs(visual.mps) if visual.known else 0.0))
        visual.update(seen.speed_mps, math.hypot(sd_mps, COMMON.still_sd_mps))
        self._check_reported_speed(seen.span_s)

    def _check_reported_speed(self, span_s: float) -> None:
        if (reported_mps := self._report.speed_mps) is None:
            return
        ratio = _allowed_ratio(self._camera.hfov_deg, self._camera.height_m)
        slack_mps = P.dispute_slack_mps + self._visual.sd_mps
        agrees = agree(reported_mps, self._visual.mps, slack_mps, ratio)
        self.speed_dispute.update(span_s, agrees, abs(reported_mps) > slack_mps)

    def _check_reported_yaw_rate(self, seen: VisualMotion) -> None:
        if (reported_dps := self._report.yaw_rate_dps) is None:
            return
        seen_dps = math.degrees(seen.yaw_rate_radps)
        slack_dps = P.dispute_slack_dps + COMMON.doubt_sds * math.degrees(seen.yaw_rate_sd_radps)
        turns = abs(reported_dps) > slack_dps
        # At a standstill, what slides through the picture is traffic.
        if turns or abs(self.speed_mps) > P.dispute_slack_mps:
            ratio = _allowed_ratio(self._camera.hfov_deg)
            self.yaw_rate_dispute.update(
                seen.span_s, agree(reported_dps, seen_dps, slack_dps, ratio), turns
            )

    def _update_yaw_rate(self, seen: VisualMotion) -> None:
        if abs(seen.yaw_rate_radps) <= math.radians(MAX_YAW_RATE_DPS):
            error = seen.yaw_rate_radps - self._yaw_rate_radps
            variance = self._yaw_rate_variance + seen.yaw_rate_sd_radps**2
            gain = self._yaw_rate_variance / max(variance, error**2 / COMMON.outlier_sds**2)
            self._yaw_rate_radps += gain * error
            self._yaw_rate_variance *= 1 - gain

    def _follow_steering(self, dt_s: float) -> None:
        """Weaving is smoothed away, but steering into a bend is followed at once.

        Steering is also extrapolated a little, or the path would lag and cross the pavement.
        """
        change = self._yaw_rate_radps - self._smoothed_radps
        speedup = 1 + (change / _WEAVE_RADPS) ** 2
        change *= -math.expm1(-dt_s * speedup / COMMON.flow_bias_s)
        self._smoothed_radps += change
        steering = change / max(dt_s, 1e-3)
        steering = min(max(steering, -_STEERING_LIMIT_RADPS2), _STEERING_LIMIT_RADPS2)
        self.steering_radps2 = steering
        self.bend_radps = self._smoothed_radps + P.steering_lasts_s * steering


def _unset_sd_share(*settings: float | None) -> float:
    """The error of scale that comes of leaving out some of these settings."""
    return COMMON.unset_sd_share * math.sqrt(settings.count(None))


def _allowed_ratio(*settings: float | None) -> float:
    """By what factor a report may differ from a visual reading that rests on these settings."""
    sd_share = math.hypot(P.visual_scale_sd_share, _unset_sd_share(*settings))
    return math.exp(COMMON.outlier_sds * sd_share)


def _within(value: float | None, limit: float) -> float | None:
    return float(value) if value is not None and abs(value) <= limit else None
