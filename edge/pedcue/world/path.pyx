"""The ground that the vehicle is about to sweep, and where someone is in relation to it."""

cimport cython
from libc.math cimport NAN, fabs, sqrt

from pedcue.world.filters.imm cimport VY, X, Y, Imm, closing_row, mean_along, sd_along
from pedcue.world.filters.orientation cimport OrientationFilter
from pedcue.world.numerics cimport clip

from msgspec.structs import asdict

from pedcue.world import parameters
from pedcue.world.parameters import PARAMETERS


cdef struct Constants:
    double longest_ttc_s, bend_lasts_s, bend_least_mps, within_m

cdef Constants P = asdict(PARAMETERS.risk) | asdict(PARAMETERS.coverage)
cdef double LEAST_CLOSING_MPS = parameters.LEAST_MOTION_MPS


@cython.final
cdef class Encounter:
    """A person's place relative to the path, now and when the vehicle reaches them."""


@cython.final
cdef class SweptPath:
    """The vehicle's size and motion at one detection cycle."""

    def __init__(self, settings, odometry, double heading_sd_rad):
        camera, vehicle = settings.camera, settings.vehicle
        self.speed_mps, self.speed_sd_mps = odometry.speed_mps, odometry.speed_sd_mps
        self.disputed_excess_mps = odometry.disputed_excess_mps
        self.braking_mps2 = odometry.braking_mps2
        self.has_reported_speed = odometry.has_reported_speed
        self.has_visual_speed = odometry.has_visual_speed
        self.bend_radps, self.heading_sd_rad = odometry.bend_radps, heading_sd_rad
        self.width_m, self.keeps_right = vehicle.width_m, vehicle.keeps == "right"
        self.axle_to_bumper_m, self.tail_m = odometry.axle_m, vehicle.tail_m
        self.reversing = odometry.reversing
        self.camera_to_bumper_m, self.margin_m = camera.to_bumper_m, settings.cues.path_margin_m

    cpdef double bend_m(self, double ahead_m) noexcept:
        """The centre line's offset to the left: a parabola of curvature yaw rate over speed."""
        speed_mps = max(self.speed_mps, P.bend_least_mps)
        ahead_m = clip(ahead_m, 0, P.bend_lasts_s * speed_mps)
        return self.bend_radps / speed_mps * ahead_m * (ahead_m / 2 + self.axle_to_bumper_m)

    cdef bint sweeps(self, double x_m, double y_m, double behind_m) noexcept:
        """Whether a place is in the path, or under the vehicle as far as `behind_m`."""
        if self.reversing and x_m < -self.tail_m:
            return fabs(y_m) < self.width_m / 2 + self.margin_m
        if x_m < 0:
            return x_m > -behind_m and fabs(y_m) < self.width_m / 2
        return fabs(y_m - self.bend_m(x_m)) < self.width_m / 2 + self.margin_m

    def encounter(self, Imm motion, OrientationFilter orientation, double bearing_rad):
        """`bearing_rad` is that of the line of sight on which their orientation was read."""
        it, state = Encounter(), &motion.combined
        closing = closing_row(self.speed_mps, self.speed_sd_mps)
        it.x_m, it.y_m = state.mean[X], state.mean[Y]
        it.camera_x_m = it.x_m + self.camera_to_bumper_m
        it.vy_mps, it.vy_sd_mps = state.mean[VY], sqrt(state.covariance[VY][VY])
        it.closing_mps = mean_along(&closing, state)
        it.closing_sd_mps = sd_along(&closing, state)
        least_mps = max(it.closing_sd_mps, it.x_m / P.longest_ttc_s, LEAST_CLOSING_MPS)
        closes = it.closing_mps > least_mps and it.x_m > -P.within_m
        it.ttc_s = max(it.x_m, 0) / it.closing_mps if closes else NAN
        it.offset_m = it.y_m - self.bend_m(it.x_m)
        it.miss_m = it.offset_m + (it.vy_mps * it.ttc_s if closes else 0.0)
        behind_m = -self.tail_m - it.x_m
        least_mps = max(least_mps, behind_m / P.longest_ttc_s)
        if self.reversing and behind_m > 0 and -it.closing_mps > least_mps:
            it.ttc_s = behind_m / -it.closing_mps
        it.inward = -1 if it.offset_m > 0 else 1
        it.kerb_side = (it.inward > 0) == self.keeps_right
        it.body = orientation.body.direction(bearing_rad)
        it.head = orientation.head.direction(bearing_rad)
        return it
