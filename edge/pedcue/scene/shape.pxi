# From boxes to a distance and a bearing, also where part of the person is out of sight.

cdef double HEIGHT_FROM_WIDTH_SD = 0.25
cdef double USUAL_ASPECT = 0.38, ASPECT_MEMORY_S = 1.0
# How much of the way to a new box the outline goes.
cdef double FOLLOWING_ACROSS = 0.8, FOLLOWING_DOWN = 0.7
# A box whose height changes by this share at once has lost or regained its feet.
cdef double JUMP = 0.15
# So long is a box that has jumped disbelieved: feet stay hidden, but nobody changes size.
cdef double SHORTER_S = 2.0, OTHERWISE_S = 0.12
cdef double UNUSED_SD = 10.0
cdef double NEAREST_M = 0.3


cdef struct BoxErrors:  # as in priors.py
    double height_sd, height_grain, centre_sd, centre_grain, lasting_share, lasting_s


cdef struct Place:
    double x, bearing
    double x_sd, across_sd  # in metres


@cython.final
cdef class Shape:
    cdef Box outline  # where they show, or would
    cdef Sides cut  # in their last box
    cdef bint whole  # in their last box, from head to feet
    cdef double whole_s  # for how long they have been seen so
    cdef double aspect  # width over height, when whole
    cdef double jumped_s
    cdef bint rose  # their first box was cut by the picture's floor, and by neither side

    def __init__(self, Detection first not None):
        self.outline, self.cut, self.aspect = first.outline, first.cut, USUAL_ASPECT
        self.whole = not (first.cut.top or first.cut.bottom)
        self.rose = first.cut.bottom and not (first.cut.left or first.cut.right)

    cdef double see(self, double dt_s, Detection detection, double x, double x_sd) noexcept:
        """Gives the factor by which their distance `x` must be put right, mostly 1."""
        box, cut = detection.outline, detection.cut
        aspect, ratio = width_of(box) / height_of(box), ADULT_M / height_of(box) / x
        uncut = not (cut.top or cut.bottom)
        # Once the feet are lost, a growing variance must not be what lets the short box back in.
        jumped = uncut and fabs(log(ratio)) > JUMP + (2.5 if self.whole else 0.5) * x_sd / x
        lost_feet = ratio > 1 and aspect > self.aspect * sqrt(ratio)
        patience_s = min(SHORTER_S, 2 * self.whole_s) if lost_feet else OTHERWISE_S
        believed = jumped and self.jumped_s + dt_s > patience_s
        self.jumped_s = self.jumped_s + dt_s if jumped and not believed else 0.0
        self.whole, self.cut = uncut and (believed or not jumped), cut

        if self.whole and not (cut.left or cut.right):
            blend = (dt_s + 1e-6) / (dt_s + 1e-6 + min(self.whole_s, ASPECT_MEMORY_S))
            self.aspect += blend * (aspect - self.aspect)
            self.whole_s += dt_s
        exact, old = detection.given or jumped, self.outline
        self.outline = Box(
            follow(old.left, box.left, FOLLOWING_ACROSS, exact or cut.left),
            follow(old.top, box.top, FOLLOWING_DOWN, exact or cut.top),
            follow(old.right, box.right, FOLLOWING_ACROSS, exact or cut.right),
            follow(old.bottom, box.bottom, FOLLOWING_DOWN, exact or cut.bottom),
        )
        return ratio if believed else 1.0

    cdef Place place(self, Detection detection, BoxErrors errors, double frame_height) noexcept:
        """`frame_height` is a slope."""
        width, height = width_of(detection.outline), height_of(detection.outline)
        at_side = detection.cut.left or detection.cut.right
        if self.whole:
            height_sd = hypot(errors.height_sd, errors.height_grain * frame_height / height)
            height_sd *= 2 if at_side else 1
        else:
            height_sd = UNUSED_SD if self.jumped_s > 0 or at_side else HEIGHT_FROM_WIDTH_SD
            height = max(height, width / self.aspect)
        x = ADULT_M / height
        missing = max(self.aspect * height - width, 0) * (detection.cut.left - detection.cut.right)
        blur = errors.centre_grain * frame_height + fabs(missing) / 4
        across_sd = hypot(errors.centre_sd * ADULT_M, blur * x)
        return Place(x, bearing_of(detection.outline) + missing / 2, height_sd * x, across_sd)


cdef inline double follow(double old, double new, double share, bint exact) noexcept:
    return new if exact else old + share * (new - old)


cdef Box moved(Box outline, double x, double y, double to_x, double to_y) noexcept:
    """The outline of someone who goes from one place to another."""
    x, to_x = max(x, NEAREST_M), max(to_x, NEAREST_M)
    return Box(
        (outline.left * x + (y - to_y)) / to_x,
        outline.top * x / to_x,
        (outline.right * x + (y - to_y)) / to_x,
        outline.bottom * x / to_x,
    )
