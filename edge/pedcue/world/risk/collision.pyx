"""The probability of each kind of danger: worked out for each mode of the IMM, and then summed."""

cimport cython
from libc.math cimport fabs, hypot, sqrt

from pedcue.world.filters.imm cimport (
    HEADING_BIAS, MODES, STATES, VX, VY, X, Y,
    Gaussian, Imm, closing_row, driving_row, mean_along, sd_along,
)
from pedcue.world.numerics cimport above_zero, square, within
from pedcue.world.path cimport Encounter, SweptPath
from pedcue.world.tracking.roadside cimport Roadside

from msgspec.structs import asdict

from pedcue.world.filters import imm
from pedcue.world import parameters
from pedcue.world.parameters import COMMON, PARAMETERS


cdef struct Constants:
    double longest_ttc_s, bend_sd_share, place_floor_sd_m, committed_s, headed_s, heading_shows_s
    double crossing_reach_s, setting_out_s, sure_reach_probability, eventual_ttc_factor
    double body_radius_m, slow_mps, still_sd_mps, facing_astray_share, within_m

cdef Constants P = (
    asdict(PARAMETERS.risk) | asdict(PARAMETERS.imm) | asdict(PARAMETERS.coverage) | asdict(COMMON)
)
cdef double LEAST_CLOSING_MPS = parameters.LEAST_MOTION_MPS
cdef int[MODES] LEFTWARD = imm.MODES_LEFTWARD


@cython.final
cdef class Risk:
    """Probabilities, given that the person exists."""

    # The probability of a collision: within urgent_ttc_s, within warn_ttc_s, and later on.
    cdef readonly double urgent, early, eventual
    cdef readonly double driven_at  # the vehicle is moving, near, and not about to stop short
    cdef readonly double in_path
    cdef readonly double entering  # they will be in the path within expect_s
    cdef readonly double may_cross  # if they mean to cross, they will soon be in the path
    cdef readonly double near_path  # they are in it, or near it and turned or moving toward it


cdef struct Approach:  # a person's approach according to one mode of the IMM
    double gap_m, gap_sd_m, ttc_s, closing_mps, closing_sd_mps, vy_mps, vy_sd_mps
    double driving_mps, driving_sd_mps  # the vehicle's part of the closing
    double offset_m, offset_sd_m  # from the path's centre line now
    double miss_m, miss_sd_m  # the same when the vehicle gets there


@cython.final
cdef class RiskModel:
    """The risk ahead of the front bumper, for one detection cycle."""

    cdef SweptPath path
    cdef double passes_kerb, pace_mps, fastest_walk_mps
    cdef double warn_ttc_s, urgent_ttc_s, expect_s, path_margin_m, watch_margin_m, standstill_mps

    def __init__(self, SweptPath path, cues, behaviour):
        self.path = path
        self.passes_kerb, self.pace_mps = behaviour.passes_kerb, behaviour.pace_mps
        self.fastest_walk_mps = behaviour.pace_mps + COMMON.outlier_sds * behaviour.pace_sd_mps
        self.warn_ttc_s, self.expect_s = cues.warn_ttc_s, cues.expect_s
        self.urgent_ttc_s = min(cues.urgent_ttc_s, cues.warn_ttc_s)
        self.path_margin_m, self.watch_margin_m = cues.path_margin_m, cues.watch_margin_m
        self.standstill_mps = cues.standstill_mps

    def risk(self, track, Encounter encounter, double map_trust):
        """`map_trust` is the probability that the road map of the track's camera is right."""
        if encounter.x_m < -P.within_m:
            return Risk()
        cdef Imm motion = track.motion
        cdef Roadside roadside = track.roadside
        cdef double riding = track.riding, age_s = track.age_s, height_m = track.height_m
        cdef double lying = track.posture_probabilities[2]
        risk, inward = Risk(), encounter.inward
        half_m = self.half_width_m(track.silhouette.aspect * height_m, max(riding, lying))
        kerb = roadside.kerb(encounter.offset_m / height_m, map_trust)
        heading_shown = min(age_s / P.heading_shows_s, 1)
        # Off the road, they meet the vehicle only if they pass the kerb or its path does.
        passes = self.passes_kerb * heading_shown
        goes_on = (1 - kerb.on_road) * passes
        # An unsure road map raises the risk of collision, but must not raise that of a crossing.
        mapped = roadside.kerb(0, map_trust > parameters.LIKELY)
        past_kerb = max(max(kerb.road_left, kerb.road_right) - kerb.on_road, kerb.path_off_road)
        raised = track.silhouette.raised_probability(track.line_of_sight[0]) * (1 - kerb.on_road)
        eventual_s = P.eventual_ttc_factor * self.warn_ttc_s

        reaching = 0.0
        for m in range(MODES):
            it, way = self.approach(&motion.modes[m]), LEFTWARD[m]
            steps_out = kerb.on_road + goes_on * toward(way, kerb.road_left, kerb.road_right)
            at_kerb = toward(way, mapped.kerb_left, mapped.kerb_right)
            steps_out_soon = mapped.on_road + (1 - mapped.on_road) * passes * at_kerb
            away_s = it.gap_m / max(it.closing_mps, P.slow_mps)
            steers_off, unheaded = later_than(away_s, P.committed_s), later_than(away_s, P.headed_s)

            # Whoever the bumper has passed is safe. One who seems to be inside the vehicle is not.
            ahead = max(
                above_zero(motion.modes[m].mean[X] + P.body_radius_m, it.gap_sd_m),
                within(it.offset_m, it.offset_sd_m, self.path.width_m / 2),
            )
            in_path = within(it.offset_m, it.offset_sd_m, half_m)
            # Someone who rides ahead at the vehicle's own pace is traffic, until the gap closes.
            closes = self.closes_within(&it, eventual_s)
            # Someone who stays well above the road, as on steps, counts only once it is urgent.
            grounded = 1 if way else 1 - raised
            counts = (1 - self.keeps_ahead(&it) * (1 - closes)) * grounded
            outside_m, inward_mps = fabs(it.offset_m) - half_m, it.vy_mps * inward
            walk_s = min(it.ttc_s, self.expect_s) if inward_mps > 0 else 0.0
            walk_sd_m = hypot(it.offset_sd_m, it.vy_sd_mps * walk_s)
            walks_in = max(above_zero(inward_mps * walk_s - outside_m, walk_sd_m), in_path)
            meets = max(
                steps_out * (1 - kerb.path_off_road * steers_off),
                in_path * (1 - past_kerb * steers_off),
            )
            near = above_zero(self.watch_margin_m - outside_m, it.offset_sd_m)
            turned = max(encounter.body.left * inward + P.facing_astray_share, way * inward)
            heads_in = max(way * inward, 0) if way else 1 - riding
            arrives = self.arrival(&it, riding)
            collides = within(it.miss_m, it.miss_sd_m, half_m) * meets * arrives

            reach_m = max(inward_mps, 0) * P.crossing_reach_s + self.pace_mps * P.setting_out_s
            reaches = above_zero(reach_m - outside_m, it.offset_sd_m + P.body_radius_m)

            weight = motion.mode_probabilities[m] * ahead
            risk.urgent += weight * collides * self.closes_within(&it, self.urgent_ttc_s)
            risk.early += weight * collides * grounded * self.closes_within(&it, self.warn_ttc_s)
            risk.eventual += weight * collides * grounded * closes
            imminent = max(1 - steers_off, self.closes_within(&it, self.warn_ttc_s))
            risk.driven_at += motion.mode_probabilities[m] * arrives * imminent
            off_the_way = kerb.path_off_road * (1 - kerb.on_road) * unheaded
            risk.in_path += weight * in_path * (1 - off_the_way) * counts
            risk.entering += weight * walks_in * meets * counts
            risk.may_cross += weight * steps_out_soon * heads_in * heading_shown * counts
            reaching += weight * reaches
            risk.near_path += weight * max(near * turned, in_path)
        risk.may_cross *= min(reaching / P.sure_reach_probability, 1)
        return risk

    cdef double half_width_m(self, double length_m, double long_share) noexcept:
        """Half the path's width, widened for a bicycle seen side on, or for someone lying."""
        extra_m = long_share * max(length_m / 2 - P.body_radius_m, 0)
        return self.path.width_m / 2 + self.path_margin_m + extra_m

    cdef double keeps_ahead(self, const Approach *it) noexcept:
        """The probability that they and the vehicle both go forward faster than a walk."""
        slower_mps = min(it.driving_mps, it.driving_mps - it.closing_mps)
        return above_zero(slower_mps - self.pace_mps, it.closing_sd_mps)

    cdef Approach approach(self, const Gaussian *mode) noexcept:
        cdef Approach it
        path = self.path
        closing = closing_row(path.speed_mps, path.speed_sd_mps)
        driving = driving_row(path.speed_mps, path.speed_sd_mps)
        y_m = mode.mean[Y]
        it.gap_m, it.gap_sd_m = max(mode.mean[X], 0), sqrt(mode.covariance[X][X]) + 1e-3
        it.vy_mps, it.vy_sd_mps = mode.mean[VY], sqrt(mode.covariance[VY][VY])
        it.closing_mps = mean_along(&closing, mode)
        it.closing_sd_mps = max(sd_along(&closing, mode), P.still_sd_mps)
        it.driving_mps = mean_along(&driving, mode)
        it.driving_sd_mps = max(sd_along(&driving, mode), P.still_sd_mps)
        sure_closing_mps = max(it.closing_mps, LEAST_CLOSING_MPS)
        it.ttc_s = min(it.gap_m / sure_closing_mps, P.longest_ttc_s)

        bend_m = path.bend_m(it.gap_m)
        own_sd_m = sqrt(mode.covariance[Y][Y]) + P.place_floor_sd_m
        path_sd_m = hypot(path.heading_sd_rad * it.gap_m / 2, P.bend_sd_share * bend_m)
        it.offset_m, it.offset_sd_m = y_m - bend_m, hypot(own_sd_m, path_sd_m)

        drift_mps = path.speed_mps * path.heading_sd_rad
        sideways_mps = it.vy_mps + mode.mean[HEADING_BIAS] * drift_mps
        bend_m = path.bend_m(it.gap_m + mode.mean[VX] * it.ttc_s)
        # The gradient of the miss. An error in the gap or its closing also moves the arrival.
        slope, miss = sideways_mps / sure_closing_mps, closing
        for i in range(STATES):
            miss.of[i] *= -slope * it.ttc_s
        miss.of[X], miss.of[Y], miss.of[VY] = slope, 1, it.ttc_s
        miss.of[HEADING_BIAS] = drift_mps * it.ttc_s
        it.miss_m = y_m + sideways_mps * it.ttc_s - bend_m
        own_sd_m = sd_along(&miss, mode) + P.place_floor_sd_m
        it.miss_sd_m = hypot(own_sd_m, P.bend_sd_share * bend_m)
        return it

    cdef double arrival(self, const Approach *it, double riding) noexcept:
        """The probability that the vehicle is moving, and is not braking to stop short of them."""
        path = self.path
        least_mps = max(sqrt(2 * path.braking_mps2 * it.gap_m), self.standstill_mps)
        spare_mps = it.driving_mps + path.disputed_excess_mps - least_mps
        arrives = above_zero(spare_mps, it.driving_sd_mps)
        if path.has_reported_speed and path.has_visual_speed:
            return arrives
        # With no measured speed, warn only as far as the track itself shows that the gap closes.
        if not (path.has_reported_speed or path.has_visual_speed):
            arrives *= max(1 - it.driving_sd_mps / path.speed_sd_mps, 0)
        # One source alone may wrongly say 0. A gap that closes faster than a walk shows that.
        too_fast_mps = it.closing_mps - it.driving_mps - self.fastest_walk_mps
        return max(arrives, above_zero(too_fast_mps, it.closing_sd_mps) * (1 - riding))

    cdef double closes_within(self, const Approach *it, double limit_s) noexcept:
        spare_mps = it.closing_mps + self.path.disputed_excess_mps - it.gap_m / limit_s
        return above_zero(spare_mps, it.closing_sd_mps)


cdef inline double later_than(double time_s, double limit_s) noexcept:
    """A smooth step from 0 to 1, which is 0.5 at `limit_s`."""
    return square(square(time_s)) / (square(square(time_s)) + square(square(limit_s)))


cdef inline double toward(int leftward, double left, double right) noexcept:
    return left if leftward > 0 else right if leftward < 0 else 0.0
