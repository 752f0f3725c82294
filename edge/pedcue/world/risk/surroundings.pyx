"""Danger beside, close before and behind the vehicle, from the ground that its body will sweep.

The body turns about its rear axle. So the front swings out over ground that the flank then cuts.
"""

cimport cython
from libc.math cimport M_PI, NAN, copysign, cos, fabs, hypot, sin, sqrt

from pedcue.world.filters.imm cimport (
    MODES, VY, X, Y, Gaussian, Imm, closing_row, mean_along, sd_along,
)
from pedcue.world.numerics cimport above_zero, clip, ramp, within
from pedcue.world.path cimport SweptPath
from pedcue.world.tracking.roadside cimport Roadside

from msgspec.structs import asdict

from pedcue.world.filters import imm
from pedcue.world.parameters import COMMON, PARAMETERS


cdef enum:
    STEPS = 24

cdef struct Constants:
    double close_m, close_aside_m, beside_m, beside_ahead_m, brushing_m, comes_up_s
    double steers_on_s, turning_radius_m, doubt_sds
    double body_radius_m, slow_mps, still_sd_mps, place_floor_sd_m, bend_sd_share, heading_shows_s

cdef Constants P = asdict(PARAMETERS.zone) | asdict(PARAMETERS.risk) | asdict(COMMON)
cdef double MANOEUVRE_S = PARAMETERS.odometry.manoeuvre_s
cdef double SIDEWAYS_MPS2 = 2 * PARAMETERS.odometry.acceleration_sd_mps2
cdef double WEAVE_RADPS = PARAMETERS.odometry.weave_dps * M_PI / 180
cdef int[MODES] LEFTWARD = imm.MODES_LEFTWARD


cdef struct Pose:  # of the middle of the front bumper, in the vehicle's present frame
    double t_s, x_m, y_m, cos, sin


cdef struct Person:  # according to one mode of the IMM
    double x_m, y_m, vx_mps, vy_mps, x_sd_m, y_sd_m, vx_sd_mps, vy_sd_mps


@cython.final
cdef class NearRisk:
    """Probabilities, given that the person exists."""

    # The probability that a flank or the tail hits them, within urgent_ttc_s and warn_ttc_s.
    cdef readonly double urgent, early
    cdef double contact_s_sum  # times to contact, summed with the weights of `early`
    cdef readonly double moved_off_at  # the vehicle has just set off, straight at them
    cdef readonly double close  # they are in the close zone, at the end that it would drive to
    cdef readonly double beside  # they are beside the vehicle, or coming up to it

    @property
    def contact_s(self):
        """How soon a flank or the tail meets them, if it does."""
        return self.contact_s_sum / self.early if self.early else NAN


@cython.final
cdef class Surroundings:
    """The risk around the vehicle, for one detection cycle. A side with no camera is left out."""

    cdef SweptPath path
    cdef Pose steered[STEPS]
    cdef Pose signalled[STEPS]
    cdef bint left, right, moves, moves_off, signals, turns
    cdef double urgent_ttc_s, passes_kerb, pace_mps, fastest_walk_mps

    def __init__(self, SweptPath path, odometry, cues, behaviour, bint left, bint right):
        self.path, self.left, self.right = path, left, right
        self.moves, self.moves_off = fabs(path.speed_mps) >= cues.standstill_mps, odometry.moves_off
        self.urgent_ttc_s, self.passes_kerb = cues.urgent_ttc_s, behaviour.passes_kerb
        self.pace_mps = behaviour.pace_mps
        self.fastest_walk_mps = behaviour.pace_mps + COMMON.outlier_sds * behaviour.pace_sd_mps
        if not (self.moves and (left or right or path.reversing)):
            return
        steering_radps2 = odometry.steering_radps2
        self.turns = fabs(path.bend_radps + steering_radps2 * P.steers_on_s) > WEAVE_RADPS
        self.drive(self.steered, cues.warn_ttc_s, steering_radps2, P.steers_on_s)
        self.signals = odometry.indicator is not None and path.speed_mps > 0
        if self.signals:  # the driver may begin a usual turn at any moment
            rate_radps = min(path.speed_mps / P.turning_radius_m, SIDEWAYS_MPS2 / path.speed_mps)
            rate_radps *= 1 if odometry.indicator == "left" else -1
            change_radps = rate_radps - path.bend_radps
            self.drive(self.signalled, cues.warn_ttc_s, change_radps / MANOEUVRE_S, MANOEUVRE_S)

    cdef void drive(
        self, Pose *poses, double span_s, double steering_radps2, double steers_s
    ) noexcept:
        path, dt_s = self.path, span_s / (STEPS - 1)
        axle_m, speed_mps = path.axle_to_bumper_m, path.speed_mps
        full_lock_radps = max(fabs(speed_mps) / axle_m, fabs(path.bend_radps))
        x_m, y_m, heading_rad = -axle_m, 0.0, 0.0
        for n in range(STEPS):
            turn_cos, turn_sin = cos(heading_rad), sin(heading_rad)
            poses[n] = Pose(
                n * dt_s, x_m + axle_m * turn_cos, y_m + axle_m * turn_sin, turn_cos, turn_sin
            )
            rate_radps = path.bend_radps + steering_radps2 * min((n + 0.5) * dt_s, steers_s)
            if rate_radps * path.bend_radps < 0 and steers_s == P.steers_on_s:
                rate_radps = 0  # a driver who straightens up does not go on to steer the other way
            turn_rad = dt_s * clip(rate_radps, -full_lock_radps, full_lock_radps)
            x_m += speed_mps * dt_s * cos(heading_rad + turn_rad / 2)
            y_m += speed_mps * dt_s * sin(heading_rad + turn_rad / 2)
            heading_rad += turn_rad
            speed_mps = copysign(max(fabs(speed_mps) - path.braking_mps2 * dt_s, 0), speed_mps)

    def risk(self, track, double map_trust):
        """`map_trust` is the probability that the road map of the track's camera is right."""
        cdef Imm motion = track.motion
        cdef Roadside roadside = track.roadside
        cdef double riding = track.riding, age_s = track.age_s
        cdef bint watched = self.left if motion.combined.mean[Y] > 0 else self.right
        # A person this near soon has a high existence probability. A cone or a post never does.
        watched &= track.was_sure
        path, risk = self.path, NearRisk()
        is_slow = fabs(path.speed_mps) < P.slow_mps
        if not (watched or is_slow or path.reversing):
            return risk
        on_road = roadside.kerb(0, map_trust).on_road
        steps_out = on_road + (1 - on_road) * self.passes_kerb * min(age_s / P.heading_shows_s, 1)

        for m in range(MODES):
            it, weight = self.person(&motion.modes[m]), motion.mode_probabilities[m]
            rides = max(riding, above_zero(it.vx_mps - self.fastest_walk_mps, it.vx_sd_mps))
            if is_slow:
                self.add_close(risk, &it, weight)
            if watched:
                risk.beside += weight * self.beside(&it, max(on_road, rides), rides)
            if (it.x_m < 0) if path.reversing else (watched and it.x_m < P.beside_ahead_m):
                weight *= steps_out if LEFTWARD[m] else 1
                self.add_struck(risk, it, weight, max(on_road, rides))
        return risk

    cdef void add_close(self, NearRisk risk, const Person *it, double weight) noexcept:
        path, half_m = self.path, self.path.width_m / 2
        way = -1.0 if path.reversing else 1.0
        gap_m = way * it.x_m - path.reversing * path.tail_m
        # The regulations are for road vehicles. A robot's zone is in proportion to it.
        close_m, aside_m = min(P.close_m, path.tail_m), min(P.close_aside_m, half_m / 2)
        weight *= within(gap_m - close_m / 2, it.x_sd_m, close_m / 2 + P.body_radius_m)
        risk.close += weight * within(it.y_m, it.y_sd_m, half_m + aside_m)
        if self.moves_off:  # a cyclist who sets off too is in no danger
            stays = above_zero(way * (path.speed_mps - it.vx_mps) + self.pace_mps / 2, it.vx_sd_mps)
            risk.moved_off_at += weight * stays * within(it.y_m, it.y_sd_m, half_m + path.margin_m)

    cdef void add_struck(self, NearRisk risk, Person it, double weight, double on_road) noexcept:
        if not self.moves:
            return
        urgent, early, contact_s = self.struck(self.steered, &it)
        if self.signals:
            soon, later, signalled_s = self.struck(self.signalled, &it)
            contact_s = signalled_s if later * on_road > early else contact_s
            urgent, early = max(urgent, soon * on_road), max(early, later * on_road)
        elif not (self.turns or self.path.reversing):
            # Whoever heads for the flank of a vehicle that goes straight on sees it, and stops.
            it.vy_mps = it.vy_sd_mps = 0
            urgent, early, contact_s = self.struck(self.steered, &it)
        risk.urgent += weight * urgent
        risk.early += weight * early
        risk.contact_s_sum += weight * early * contact_s

    cdef Person person(self, const Gaussian *mode) noexcept:
        """The error of the vehicle's speed is added to theirs, as only relative motion counts."""
        closing = closing_row(self.path.speed_mps, self.path.speed_sd_mps)
        return Person(
            mode.mean[X], mode.mean[Y],
            self.path.speed_mps - mean_along(&closing, mode), mode.mean[VY],
            sqrt(mode.covariance[X][X]) + P.place_floor_sd_m,
            sqrt(mode.covariance[Y][Y]) + P.place_floor_sd_m,
            max(sd_along(&closing, mode), P.still_sd_mps), sqrt(mode.covariance[VY][VY]),
        )

    cdef double beside(self, const Person *it, double on_road, double rides) noexcept:
        path = self.path
        aside_m, gaining_mps = fabs(it.y_m) - path.width_m / 2, it.vx_mps - path.speed_mps
        across = above_zero(aside_m, it.y_sd_m) * max(
            on_road * above_zero(P.beside_m - aside_m, it.y_sd_m),
            above_zero(P.brushing_m - aside_m, it.y_sd_m),
        )
        # A rider's pace is hard to tell from afar, and the vehicle may yet slow down to turn.
        gaining_mps += rides * P.doubt_sds * it.vx_sd_mps
        behind_m = path.tail_m + max(gaining_mps * P.comes_up_s, 0) + P.body_radius_m
        ahead_m = rides * P.beside_ahead_m * ramp(path.speed_mps, 0, self.pace_mps)
        middle_m, reach_m = (ahead_m - behind_m) / 2, (ahead_m + behind_m) / 2
        return across * within(it.x_m - middle_m, it.x_sd_m, reach_m)

    cdef (double, double, double) struck(self, const Pose *poses, const Person *it) noexcept:
        """The peak probabilities of contact within urgent_ttc_s and warn_ttc_s, and its time."""
        half_m, half_length_m = self.path.width_m / 2, self.path.tail_m / 2
        urgent = early = time_sum = 0.0
        for pose in poses[:STEPS]:
            x_m = it.x_m + pose.t_s * it.vx_mps - pose.x_m
            y_m = it.y_m + pose.t_s * it.vy_mps - pose.y_m
            along_m, across_m = pose.cos * x_m + pose.sin * y_m, pose.cos * y_m - pose.sin * x_m
            x_sd_m = hypot(it.x_sd_m, pose.t_s * it.vx_sd_mps)
            y_sd_m = hypot(hypot(it.y_sd_m, pose.t_s * it.vy_sd_mps), P.bend_sd_share * pose.y_m)
            # Whoever is predicted to be past the vehicle's middle has gone through its flank.
            inside_m = half_m + P.body_radius_m - across_m * copysign(1, it.y_m)
            if fabs(it.y_m) < half_m or self.path.reversing:
                meets = within(across_m, y_sd_m, half_m + P.body_radius_m)
            else:
                meets = above_zero(inside_m, y_sd_m) * (inside_m < 4 * half_m)
            meets *= within(along_m + half_length_m, x_sd_m, half_length_m + P.body_radius_m)
            time_sum += pose.t_s * max(meets - early, 0)
            early = max(early, meets)
            urgent = early if pose.t_s <= self.urgent_ttc_s else urgent
        return urgent, early, time_sum / early if early else 0.0
