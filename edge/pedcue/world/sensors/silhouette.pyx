"""One person as a camera shows them: from their boxes to a position, even if partly hidden."""

cimport cython
from libc.math cimport M_PI, atan2, exp, fabs, hypot, log, remainder, sqrt

from pedcue.world.filters.imm cimport Imm, PositionFix, sd_toward
from pedcue.world.numerics cimport above_zero, square
from pedcue.world.sensors.outline cimport azimuth_of, height_of, width_of
from pedcue.world.sensors.projection cimport Observation

from msgspec.structs import asdict

from pedcue import measurements
from pedcue.world import parameters
from pedcue.world.parameters import COMMON, PARAMETERS


cdef struct Constants:
    double usual_aspect_heights, follow_share, size_sd_share, width_sd_share, raised_m
    double kind_memory_s, hidden_s, body_radius_m, independent_s, outlier_sds

cdef Constants P = asdict(PARAMETERS.box) | asdict(PARAMETERS.track) | asdict(COMMON)
cdef double LYING_ASPECT = measurements.LYING_WIDTH_PER_HEIGHT
cdef double STATURE_SD_M = PARAMETERS.stature.adult_sd_m
cdef double POPULATION_SD_M = parameters.STATURE_SD_SHARE * parameters.ADULT_M
cdef double USELESS_SD_SHARE = 10


cdef struct RangeEstimate:  # an inverse-variance weighted mean of the logarithm of range
    double weight, total


@cython.final
cdef class Silhouette:
    def __init__(self, Observation first):
        self.viewpoint, self.expected, self.cut = first.viewpoint, first.outline, first.cut
        self.whole, self.aspect = not (first.cut.top or first.cut.bottom), P.usual_aspect_heights

    def predict(self, double x_m, double y_m, double to_x_m, double to_y_m, double sink_rad):
        """They go from one place to another, and the whole picture moves down by `sink_rad`."""
        self.expected = self.moved(x_m, y_m, to_x_m, to_y_m)
        self.expected.top += sink_rad
        self.expected.bottom += sink_rad

    def update(self, double dt_s, Observation seen, double size_m, Imm motion):
        """Returns the factor by which the track's range must be corrected, which is usually 1."""
        box, cut, self.viewpoint = seen.outline, seen.cut, seen.viewpoint
        x_m, y_m = motion.x_m - self.viewpoint.x_m, motion.y_m - self.viewpoint.y_m
        range_m = self.range_to(motion.x_m, motion.y_m)
        aspect, ratio = width_of(box) / height_of(box), size_m / size_of(box) / range_m
        uncut = not (cut.top or cut.bottom)
        # The variance grows while the feet are hidden, and must not let a short box pass as whole.
        sds = P.outlier_sds if self.whole else 0.5
        margin = sds * sd_toward(x_m / range_m, y_m / range_m, &motion.combined) / range_m
        jumped = uncut and fabs(log(ratio)) > P.size_sd_share + margin
        # Feet can stay hidden for long. Any other jump that lasts means that the track was wrong.
        patience_s = P.independent_s
        if ratio > 1 and aspect > self.aspect * sqrt(ratio):
            patience_s = 2 * min(P.hidden_s, self.whole_s)
        accepted = jumped and self.jumped_s + dt_s > patience_s
        self.jumped_s = self.jumped_s + dt_s if jumped and not accepted else 0.0
        self.whole, self.cut = uncut and (accepted or not jumped), cut

        if self.whole and not (cut.left or cut.right):
            blend = (dt_s + 1e-6) / (dt_s + 1e-6 + min(self.whole_s, P.kind_memory_s))
            self.aspect += blend * (aspect - self.aspect)
            self.whole_s += dt_s
        exact, old = seen.id_given or jumped, self.expected
        self.expected = Outline(
            follow(old.left, box.left, exact or cut.left),
            follow(old.top, box.top, exact or cut.top),
            follow(old.right, box.right, exact or cut.right),
            follow(old.bottom, box.bottom, exact or cut.bottom),
        )
        return ratio if accepted else 1.0

    def position(self, Observation seen, double size_m, double expected_m=0):
        """The position that this box implies for a person of this size.

        A whole box gives the range by its size. Otherwise the feet, the head and the width each
        give it if they show. Errors scale with `expected_m`, if it is given. Were they scaled by
        the measured range, measurements that are too near would get more weight.
        """
        cdef RangeEstimate estimate = RangeEstimate(0, 0)
        box, cut, noise, camera = seen.outline, seen.cut, seen.noise, seen.viewpoint
        at_side, height_m = cut.left or cut.right, self.height_m(size_m)
        farthest_m = size_m / size_of(box) if self.whole else height_m / height_of(box)
        if self.whole:
            sd_share = hypot(noise.height_sd, noise.height_floor_sd / size_of(box))
            add_range(&estimate, farthest_m, sd_share * (2 if at_side else 1))
        else:
            has_width = not (at_side or self.jumped_s > 0)
            if has_width:
                by_width_m = min(self.aspect * height_m / width_of(box), farthest_m)
                add_range(&estimate, by_width_m, P.width_sd_share)
            else:
                add_range(&estimate, farthest_m, USELESS_SD_SHARE)
            if cut.top and not cut.bottom:
                add_ray(&estimate, box.bottom, camera.height_m, 0, camera)
            # A stature that was itself taken from the head and the width adds nothing to them.
            elif cut.bottom and not cut.top and (self.whole_s > 0 or not has_width):
                stature_sd_m = STATURE_SD_M if self.whole_s > 0 else POPULATION_SD_M
                add_ray(&estimate, box.top, camera.height_m - height_m, stature_sd_m, camera)
        range_m = min(exp(estimate.total / estimate.weight), farthest_m)

        scale_m = expected_m or range_m
        missing = max(self.aspect * height_m / range_m - width_of(box), 0) * (cut.left - cut.right)
        blur = noise.centre_floor_sd + fabs(missing) * P.width_sd_share
        return PositionFix(
            camera.x_m, camera.y_m, camera.heading_rad + azimuth_of(box) + missing / 2, range_m,
            scale_m / sqrt(estimate.weight), hypot(noise.centre_sd * size_m, blur * scale_m),
            noise.bias_share,
        )

    def feet(self, double size_m, double range_m):
        """Their range at this size, the slope down to their feet, and that slope's deviation.

        None if the last box cannot say. Unseen feet are guessed at only if they were never seen.
        """
        box = self.expected
        if self.whole:
            return range_m, box.bottom, 0.0
        if self.cut.top or self.cut.left or self.cut.right or self.whole_s != 0:
            return None
        height = max(height_of(box), width_of(box) / self.aspect)
        return size_m / height, box.top + height, P.width_sd_share * fabs(box.top)

    def raised_probability(self, double range_m):
        """The probability that their feet are well above the ground: on steps, or on a vehicle."""
        camera = self.viewpoint
        feet_m = camera.height_m - self.expected.bottom * range_m
        sd_m = hypot(camera.height_sd_m, camera.tilt_sd_slope * range_m)
        return above_zero(feet_m - P.raised_m, sd_m) if self.whole else 0.0

    def height_m(self, double size_m):
        """Their height above the ground, which for someone lying is less than their size."""
        return size_m * min(LYING_ASPECT / self.aspect, 1)

    def line_of_sight(self, double x_m, double y_m):
        """The range to a place, and its bearing to the left of the vehicle's heading."""
        return self.range_to(x_m, y_m), atan2(y_m - self.viewpoint.y_m, x_m - self.viewpoint.x_m)

    @property
    def at_side(self):
        """A side of the picture cut their last box."""
        return self.cut.left or self.cut.right

    @property
    def outline(self):
        return sides_of(self.expected)

    def outline_at(self, double x_m, double y_m, double to_x_m, double to_y_m):
        """The outline that they would have after moving from one place to another."""
        return sides_of(self.moved(x_m, y_m, to_x_m, to_y_m))

    cdef double range_to(self, double x_m, double y_m) noexcept:
        """The range from the camera. It is never 0, so it is safe to divide by."""
        return max(hypot(x_m - self.viewpoint.x_m, y_m - self.viewpoint.y_m), P.body_radius_m)

    cdef Outline moved(self, double x_m, double y_m, double to_x_m, double to_y_m) noexcept:
        camera, old = self.viewpoint, self.expected
        growth = self.range_to(x_m, y_m) / self.range_to(to_x_m, to_y_m)
        swing = atan2(to_y_m - camera.y_m, to_x_m - camera.x_m)
        swing -= atan2(y_m - camera.y_m, x_m - camera.x_m)
        middle, half = -azimuth_of(old) - remainder(swing, 2 * M_PI), growth * width_of(old) / 2
        return Outline(middle - half, old.top * growth, middle + half, old.bottom * growth)


cdef inline double size_of(Outline outline) noexcept:
    """The outline's height. For someone lying that is too uncertain, so the width is used."""
    return max(height_of(outline), width_of(outline) / LYING_ASPECT)


cdef void add_range(RangeEstimate *estimate, double range_m, double sd_share) noexcept:
    estimate.weight += 1 / square(sd_share)
    estimate.total += log(range_m) / square(sd_share)


cdef void add_ray(
    RangeEstimate *estimate, double slope, double drop_m, double drop_sd_m, Viewpoint camera
) noexcept:
    """Adds the range at which a ray of this slope is `drop_m` below the camera."""
    if slope * drop_m > 0:
        drop_sd_m = hypot(drop_sd_m, camera.height_sd_m)
        add_range(estimate, drop_m / slope, hypot(drop_sd_m / drop_m, camera.tilt_sd_slope / slope))


cdef tuple sides_of(Outline outline):
    return outline.left, outline.top, outline.right, outline.bottom


cdef inline double follow(double old, double new, bint exact) noexcept:
    return new if exact else old + P.follow_share * (new - old)
