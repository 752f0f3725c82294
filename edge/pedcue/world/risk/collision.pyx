"""The probability of each kind of danger: worked out for each mode of the IMM, and then summed."""

cimport cython
from libc.math cimport fabs, hypot, sqrt

from pedcue.world.filters.imm cimport (
    HEADING_BIAS, MODES, STATES, VX, VY, X, Y,
    Gaussian, Imm, closing_row, driving_row, mean_along, sd_along,
)
from pedcue.world.numerics cimport above_zero, square, within
from pedcue.world.risk.path cimport Encounter, SweptPath
from pedcue.world.tracking.roadside cimport Roadside

from msgspec.structs import asdict

from pedcue.world.filters import imm
from pedcue.world.parameters import PARAMETERS


cdef struct Constants:
    double longest_ttc_s, least_closing_mps, bend_sd_share
    double offset_floor_sd_m, miss_floor_sd_m, speed_floor_sd_mps
    double committed_s, headed_s, moving_off_mps, heading_shows_s
    double walker_half_width_m, unseen_walk_m, fastest_walk_mps
    double turned_floor_probability, eventual_ttc_factor

cdef Constants P = asdict(PARAMETERS.risk)
cdef double ADULT_M = PARAMETERS.stature.adult_m
cdef int[MODES] LEFTWARD = imm.MODES_LEFTWARD


@cython.final
cdef class Risk:
    """Probabilities, given that the person exists."""

    # Of a collision: within urgent_ttc_s, within warn_ttc_s, and later on.
    cdef readonly double urgent, early, eventual
    cdef readonly double driven_at  # they are in the path, and the vehicle is on its way
    cdef readonly double in_path
    cdef readonly double entering  # they will be in the path within expect_s
    cdef readonly double may_cross  # neither the kerb nor their heading speaks against a crossing
    cdef readonly double near_path  # they are in it, or near it and turned or moving toward it


cdef struct Approach:  # someone as one mode has them, in true metres
    double gap_m, ttc_s, closing_mps, closing_sd_mps, vy_mps, vy_sd_mps
    double driving_mps, driving_sd_mps  # the vehicle's part of the closing
    double offset_m, offset_sd_m  # from the path's centre line now
    double miss_m, miss_sd_m  # the same when the vehicle gets there


@cython.final
cdef class RiskModel:
    """For one detection cycle. `map_trust` is the probability that the road map is right."""

    cdef SweptPath path
    cdef double passes_kerb, map_trust
    cdef double warn_ttc_s, urgent_ttc_s, expect_s, path_margin_m, watch_margin_m, standstill_mps

    def __init__(self, SweptPath path, cues, double passes_kerb, double map_trust):
        self.path, self.passes_kerb, self.map_trust = path, passes_kerb, map_trust
        self.warn_ttc_s, self.expect_s = cues.warn_ttc_s, cues.expect_s
        self.urgent_ttc_s = min(cues.urgent_ttc_s, cues.warn_ttc_s)
        self.path_margin_m, self.watch_margin_m = cues.path_margin_m, cues.watch_margin_m
        self.standstill_mps = cues.standstill_mps

    def risk(self, track, Encounter encounter):
        cdef Imm motion = track.motion
        cdef Roadside roadside = track.roadside
        cdef double scale = track.scale, riding = track.riding.value, age_s = track.age_s
        risk, inward = Risk(), encounter.inward
        half_m = self.half_width_m(track.silhouette.aspect, riding, track.below_picture)
        kerb = roadside.kerb(encounter.offset_m / (scale * ADULT_M), self.map_trust)
        # Off the road, they meet the vehicle only if they pass the kerb or its path does.
        goes_on = (1 - kerb.on_road) * self.passes_kerb * min(age_s / P.heading_shows_s, 1)
        past_kerb = max(max(kerb.road_left, kerb.road_right) - kerb.on_road, kerb.path_astray)
        eventual_s = P.eventual_ttc_factor * self.warn_ttc_s

        for m in range(MODES):
            it, way = self.approach(&motion.modes[m], scale), LEFTWARD[m]
            steps_out = kerb.on_road + goes_on * toward(way, kerb.road_left, kerb.road_right)
            steps_out_soon = kerb.on_road + goes_on * toward(way, kerb.kerb_left, kerb.kerb_right)
            away_s = it.gap_m / max(it.closing_mps, P.moving_off_mps)
            steers_off, unheaded = later_than(away_s, P.committed_s), later_than(away_s, P.headed_s)

            in_path = within(it.offset_m, it.offset_sd_m, half_m)
            outside_m, inward_mps = fabs(it.offset_m) - half_m, it.vy_mps * inward
            walk_s = min(it.ttc_s, self.expect_s) if inward_mps > 0 else 0.0
            walk_sd_m = hypot(it.offset_sd_m, it.vy_sd_mps * walk_s)
            walks_in = max(above_zero(inward_mps * walk_s - outside_m, walk_sd_m), in_path)
            meets = max(
                steps_out * (1 - kerb.path_astray * steers_off),
                in_path * (1 - past_kerb * steers_off),
            )
            near = above_zero(self.watch_margin_m - outside_m, it.offset_sd_m)
            turned = max(encounter.body.left * inward + P.turned_floor_probability, way * inward)
            heads_in = max(way * inward, 0) if way else 1 - riding
            arrives = self.arrival(&it, scale, riding)
            collides = within(it.miss_m, it.miss_sd_m, half_m) * meets * arrives

            weight = motion.mode_probabilities[m]
            risk.urgent += weight * collides * self.closes_within(&it, self.urgent_ttc_s)
            risk.early += weight * collides * self.closes_within(&it, self.warn_ttc_s)
            risk.eventual += weight * collides * self.closes_within(&it, eventual_s)
            risk.driven_at += weight * in_path * arrives
            risk.in_path += weight * in_path * (1 - kerb.path_astray * unheaded)
            risk.entering += weight * walks_in * meets
            risk.may_cross += weight * steps_out_soon * heads_in
            risk.near_path += weight * max(near * turned, in_path)
        return risk

    cdef double half_width_m(self, double aspect, double riding, bint below_picture) noexcept:
        """Of the path, for this person.

        A bicycle seen from the side is long, and whoever is below the picture may have walked on.
        """
        length_m = max(aspect * ADULT_M / 2 - P.walker_half_width_m, 0)
        extra_m = riding * length_m + (P.unseen_walk_m if below_picture else 0.0)
        return self.path.width_m / 2 + self.path_margin_m + extra_m

    cdef Approach approach(self, const Gaussian *mode, double scale) noexcept:
        cdef Approach it
        path = self.path
        closing = closing_row(path.speed_mps, path.speed_sd_mps)
        driving = driving_row(path.speed_mps, path.speed_sd_mps)
        y_m = mode.mean[Y] * scale + path.camera_left_m
        it.gap_m = max(mode.mean[X] * scale - path.camera_to_bumper_m, 0)
        it.vy_mps, it.vy_sd_mps = mode.mean[VY] * scale, sqrt(mode.covariance[VY][VY]) * scale
        it.closing_mps = mean_along(&closing, mode) * scale
        it.closing_sd_mps = sd_along(&closing, mode) * scale + P.speed_floor_sd_mps
        it.driving_mps = mean_along(&driving, mode) * scale
        it.driving_sd_mps = sd_along(&driving, mode) * scale + P.speed_floor_sd_mps
        sure_closing_mps = max(it.closing_mps, P.least_closing_mps)
        it.ttc_s = min(it.gap_m / sure_closing_mps, P.longest_ttc_s)

        bend_m = path.bend_m(it.gap_m)
        own_sd_m = sqrt(mode.covariance[Y][Y]) * scale + P.offset_floor_sd_m
        path_sd_m = hypot(path.heading_sd_rad * it.gap_m / 2, P.bend_sd_share * bend_m)
        it.offset_m, it.offset_sd_m = y_m - bend_m, hypot(own_sd_m, path_sd_m)

        drift_mps = path.speed_mps * path.heading_sd_rad
        sideways_mps = it.vy_mps + mode.mean[HEADING_BIAS] * scale * drift_mps
        bend_m = path.bend_m(it.gap_m + mode.mean[VX] * scale * it.ttc_s)
        # The gradient of the miss. An error in the gap or its closing also moves the arrival.
        slope, miss = sideways_mps / sure_closing_mps, closing
        for i in range(STATES):
            miss.of[i] *= -slope * it.ttc_s
        miss.of[X], miss.of[Y], miss.of[VY] = slope, 1, it.ttc_s
        miss.of[HEADING_BIAS] = drift_mps * it.ttc_s
        it.miss_m = y_m + sideways_mps * it.ttc_s - bend_m
        own_sd_m = sd_along(&miss, mode) * scale + P.miss_floor_sd_m
        it.miss_sd_m = hypot(own_sd_m, P.bend_sd_share * bend_m)
        return it

    cdef double arrival(self, const Approach *it, double scale, double riding) noexcept:
        """That the vehicle is on its way, and not about to stop short of them."""
        path = self.path
        least_mps = max(sqrt(2 * path.braking_mps2 * it.gap_m), self.standstill_mps)
        spare_mps = it.driving_mps + path.disputed_excess_mps - least_mps
        arrives = above_zero(spare_mps, it.driving_sd_mps)
        if path.has_reported_speed and path.has_visual_speed:
            return arrives
        # A guessed speed is no reason to warn, until the track bears it out.
        if not (path.has_reported_speed or path.has_visual_speed):
            arrives *= max(1 - it.driving_sd_mps / (path.speed_sd_mps * scale), 0)
        # One source alone may wrongly say 0. A gap that closes faster than a walk shows that.
        too_fast_mps = it.closing_mps - it.driving_mps - P.fastest_walk_mps
        return max(arrives, above_zero(too_fast_mps, it.closing_sd_mps) * (1 - riding))

    cdef double closes_within(self, const Approach *it, double limit_s) noexcept:
        spare_mps = it.closing_mps + self.path.disputed_excess_mps - it.gap_m / limit_s
        return above_zero(spare_mps, it.closing_sd_mps)


cdef inline double later_than(double time_s, double limit_s) noexcept:
    """A soft step from 0 to 1."""
    return square(square(time_s)) / (square(square(time_s)) + square(square(limit_s)))


cdef inline double toward(int leftward, double left, double right) noexcept:
    return left if leftward > 0 else right if leftward < 0 else 0.0
