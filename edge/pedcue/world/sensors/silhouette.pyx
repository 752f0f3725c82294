"""One person as a camera shows them: from their boxes to a position, even if partly hidden.

Distances are the IMM's, as if the person were an adult.
"""

cimport cython
from libc.math cimport fabs, hypot, log, sqrt

from pedcue.world.filters.imm cimport PositionFix
from pedcue.world.sensors.outline cimport height_of, slope_of, width_of
from pedcue.world.sensors.projection cimport Observation

from msgspec.structs import asdict

from pedcue.world.parameters import PARAMETERS


cdef struct Constants:
    double usual_aspect_heights, aspect_memory_s, follow_across_share, follow_down_share
    double jump_share, jump_whole_sds, jump_partial_sds
    double lost_feet_patience_s, lost_feet_patience_factor, jump_patience_s
    double side_cut_sd_factor, side_cut_sd_share
    double height_from_width_sd_share, useless_height_sd_share, findable_share

cdef Constants P = asdict(PARAMETERS.silhouette)
cdef double ADULT_M = PARAMETERS.stature.adult_m, NEAREST_M = PARAMETERS.imm.nearest_m


@cython.final
cdef class Silhouette:
    def __init__(self, Observation first):
        self.expected, self.cut, self.aspect = first.outline, first.cut, P.usual_aspect_heights
        self.whole = not (first.cut.top or first.cut.bottom)
        self.rose = first.cut.bottom and not (first.cut.left or first.cut.right)

    def predict(self, double x_m, double y_m, double to_x_m, double to_y_m, double sink_rad):
        """They go from one place to another, and the whole picture moves down by `sink_rad`."""
        self.expected = moved(self.expected, x_m, y_m, to_x_m, to_y_m)
        self.expected.top += sink_rad
        self.expected.bottom += sink_rad

    def update(self, double dt_s, Observation seen, double x_m, double x_sd_m):
        """Gives the factor by which their distance must be put right, which is mostly 1."""
        box, cut = seen.outline, seen.cut
        aspect, ratio = width_of(box) / height_of(box), ADULT_M / height_of(box) / x_m
        uncut = not (cut.top or cut.bottom)
        # With the feet lost the variance grows, and that must not let the short box back in.
        sds = P.jump_whole_sds if self.whole else P.jump_partial_sds
        jumped = uncut and fabs(log(ratio)) > P.jump_share + sds * x_sd_m / x_m
        # Feet can stay hidden for long. Any other jump that lasts means that the track was wrong.
        patience_s = P.jump_patience_s
        if ratio > 1 and aspect > self.aspect * sqrt(ratio):
            patience_s = min(P.lost_feet_patience_s, P.lost_feet_patience_factor * self.whole_s)
        believed = jumped and self.jumped_s + dt_s > patience_s
        self.jumped_s = self.jumped_s + dt_s if jumped and not believed else 0.0
        self.whole, self.cut = uncut and (believed or not jumped), cut

        if self.whole and not (cut.left or cut.right):
            blend = (dt_s + 1e-6) / (dt_s + 1e-6 + min(self.whole_s, P.aspect_memory_s))
            self.aspect += blend * (aspect - self.aspect)
            self.whole_s += dt_s
        exact, old = seen.id_given or jumped, self.expected
        self.expected = Outline(
            follow(old.left, box.left, P.follow_across_share, exact or cut.left),
            follow(old.top, box.top, P.follow_down_share, exact or cut.top),
            follow(old.right, box.right, P.follow_across_share, exact or cut.right),
            follow(old.bottom, box.bottom, P.follow_down_share, exact or cut.bottom),
        )
        return ratio if believed else 1.0

    def position(self, Observation seen):
        """Where this box puts them. What it lacks is made up from their own proportions."""
        width, height, noise = width_of(seen.outline), height_of(seen.outline), seen.noise
        at_side = seen.cut.left or seen.cut.right
        if self.whole:
            sd_share = hypot(noise.height_sd, noise.height_grain / height)
            sd_share *= P.side_cut_sd_factor if at_side else 1.0
        else:
            useless = self.jumped_s > 0 or at_side
            sd_share = P.useless_height_sd_share if useless else P.height_from_width_sd_share
            height = max(height, width / self.aspect)
        x_m = ADULT_M / height
        missing = max(self.aspect * height - width, 0) * (seen.cut.left - seen.cut.right)
        blur = noise.centre_grain + fabs(missing) * P.side_cut_sd_share
        across_sd_m = hypot(noise.centre_sd * ADULT_M, blur * x_m)
        slope = slope_of(seen.outline) + missing / 2
        return PositionFix(x_m, slope, sd_share * x_m, across_sd_m, noise.lasting_share)

    def feet(self, double x_m):
        """The slope down to their feet and its deviation, or None if the last box cannot say."""
        if self.whole:
            return self.expected.bottom, 0.0
        # Unseen feet are guessed at only if they have never been seen.
        if self.cut.top or self.whole_s != 0:
            return None
        slope = max(self.expected.bottom, self.expected.top + ADULT_M / x_m)
        return slope, P.height_from_width_sd_share * ADULT_M / x_m

    def is_too_low(self, view, double x_m):
        """They are shorter than the camera is high, and too near to be detected."""
        cdef double floor = view.floor_slope, top = self.expected.top
        return top > 0 and (self.cut.bottom or floor - top < P.findable_share * ADULT_M / x_m)

    def is_between_sides(self, view, double x_m, double y_m):
        cdef double left = view.left_slope, right = view.right_slope
        return right * x_m < y_m < left * x_m and not (self.cut.left or self.cut.right)

    def has_left(self, view):
        slope = slope_of(self.expected)
        return slope > view.left_slope or slope < view.right_slope

    @property
    def log_head_depth(self):
        """Of how many body widths their head lies below the horizon.

        That tells a child from an adult at any distance.
        """
        return log(max(self.expected.top, 1e-6) / width_of(self.expected))

    @property
    def outline(self):
        return sides_of(self.expected)

    def outline_at(self, double x_m, double y_m, double to_x_m, double to_y_m):
        """If they went from one place to another."""
        return sides_of(moved(self.expected, x_m, y_m, to_x_m, to_y_m))


cdef tuple sides_of(Outline outline):
    return outline.left, outline.top, outline.right, outline.bottom


cdef inline double follow(double old, double new, double share, bint exact) noexcept:
    return new if exact else old + share * (new - old)


cdef Outline moved(Outline outline, double x, double y, double to_x, double to_y) noexcept:
    x, to_x = max(x, NEAREST_M), max(to_x, NEAREST_M)
    return Outline(
        (outline.left * x + (y - to_y)) / to_x,
        outline.top * x / to_x,
        (outline.right * x + (y - to_y)) / to_x,
        outline.bottom * x / to_x,
    )
