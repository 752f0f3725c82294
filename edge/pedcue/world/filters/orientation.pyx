"""Which way someone faces: from crops over time, their walk, and head and body together.

Crops of one person are far from independent, so their log probabilities are averaged over a
fading memory, not added. That also keeps the result the same at any frame rate.
"""

cimport cython
from libc.math cimport (
    INFINITY, M_PI, NAN, atan2, cos, exp, hypot, isnan, log, rint, sin, sqrt
)

from pedcue.world.numerics cimport normalise, ramp, square

import numpy as np
from msgspec.structs import asdict

from pedcue.geometry import angles
from pedcue.world.parameters import COMMON, PARAMETERS


cdef struct Constants:
    double body_memory_s, head_memory_s, body_weight, body_for_head_weight
    double neck_sd_deg, looking_sd_deg, walking_weight, not_sideways_weight
    double walking_mps, hysteresis_share, facing_weight, gross_error_share

cdef Constants P = asdict(PARAMETERS.orientation) | asdict(COMMON)

cdef enum:
    BIN_DEG = 360 // YAW_BINS

cdef double DEGREE = M_PI / 180
cdef double VIEW_BY_CHANCE = 1.0 / len(angles.VIEWS)
cdef double WITHIN_A_BIN_COS = cos(BIN_DEG * DEGREE)
cdef double FACING_MEAN = np.i0(P.facing_weight)  # of exp(weight * cos) round the circle
cdef double[YAW_BINS] BIN_COS = np.cos(np.radians(angles.YAW_CENTRES_DEG))
cdef double[YAW_BINS] BIN_SIN = np.sin(np.radians(angles.YAW_CENTRES_DEG))
# Indexed by the number of bins between head and body.
cdef double[YAW_BINS] NECK = von_mises(P.neck_sd_deg) + P.gross_error_share
cdef double[YAW_BINS] FACES_CAMERA = von_mises(P.looking_sd_deg)
# Indexed by degrees, twice round so that no index has to wrap.
cdef double[720] POSITIVE_COS = np.maximum(np.cos(np.radians(np.arange(720) % 360)), 0)


cdef von_mises(double sd_deg):
    return np.exp((np.array(BIN_COS) - 1) / square(sd_deg * DEGREE))


@cython.final
cdef class Yaw:
    """The view yaw of a body or a head, as a histogram that fades over `memory_s`."""

    def __init__(self, double memory_s):
        self.memory_s, self.unread_s = memory_s, INFINITY
        self.view_yaw_deg = self.confidence = NAN

    cdef void update(self, double dt_s, probabilities):
        cdef double crop[YAW_BINS]
        crop[0] = NAN
        if probabilities is not None:
            crop = probabilities
        read, kept = crop[0] >= 0, exp(-dt_s / self.memory_s)
        self.count = self.count * kept + (1.0 if read else 0.0)
        self.unread_s = 0.0 if read else self.unread_s + dt_s
        for b in range(YAW_BINS):
            self.log_sums[b] *= kept
            if read:
                self.log_sums[b] += log(crop[b] + P.gross_error_share / YAW_BINS)
            self.visual[b] = exp(self.log_sums[b] / self.count) if self.known() else 1.0
        normalise(self.visual, YAW_BINS)

    cdef bint known(self) noexcept:
        return self.unread_s <= P.body_memory_s

    cdef void estimate(self, const double *fused) noexcept:
        """Reduces a histogram to one angle and its confidence, with some hysteresis."""
        cdef double favoured[YAW_BINS]
        if not self.known():
            self.view_yaw_deg = self.confidence = NAN
            for b in range(YAW_BINS):
                self.last_angle_cos[b] = 0
            return
        for b in range(YAW_BINS):
            favoured[b] = fused[b] * (1 + P.hysteresis_share * self.last_angle_cos[b])
        yaw = peak_rad(favoured)
        self.view_yaw_deg, self.confidence = yaw / DEGREE, 0.0
        view = view_of(rint(self.view_yaw_deg))
        for b in range(YAW_BINS):
            self.last_angle_cos[b] = BIN_COS[b] * cos(yaw) + BIN_SIN[b] * sin(yaw)
            if view_of(b * BIN_DEG) == view:
                self.confidence += fused[b]

    cdef Direction direction(self, double bearing_rad) noexcept:
        """The facing direction in the vehicle's axes: a unit vector, scaled by the confidence."""
        if isnan(self.view_yaw_deg):
            return Direction(0, 0)
        yaw = (self.view_yaw_deg + 180) * DEGREE + bearing_rad
        trust = ramp(self.confidence, VIEW_BY_CHANCE, 1)
        return Direction(trust * cos(yaw), trust * sin(yaw))


@cython.final
cdef class OrientationFilter:
    def __cinit__(self):
        self.body, self.head, self.looking = Yaw(P.body_memory_s), Yaw(P.head_memory_s), NAN

    def update(self, double dt_s, body, head):
        """Adds one detection's histograms of view yaw; None for a crop that was not read."""
        self.body.update(dt_s, body)
        self.head.update(dt_s, head)

    def fuse(self, double sideways_mps, double toward_mps):
        """Combines body, head and the person's velocity into the published angles.

        The velocity is to image right and toward the camera, and NaN where it is unknown.
        """
        cdef double[YAW_BINS] own_body, body, head
        own_head = &self.head.visual[0]
        walk_likelihoods(self.body.visual, sideways_mps, toward_mps, own_body)
        for b in range(YAW_BINS):
            own_body[b] *= self.body.visual[b] ** P.body_weight
        for b in range(YAW_BINS):
            body[b] = own_body[b] * neck_likelihood(own_head, b)
            head[b] = own_head[b] * neck_likelihood(own_body, b) ** P.body_for_head_weight
        normalise(body, YAW_BINS)
        normalise(head, YAW_BINS)
        self.body.estimate(body)
        self.head.estimate(head)
        self.looking = 0.0 if self.head.known() else NAN
        for b in range(YAW_BINS):
            self.looking += head[b] * FACES_CAMERA[b]

    def heading_likelihoods(self, double bearing_rad):
        """The likelihood of the body's crops if the person moves along, left, or right.

        Each is 1 if the crops say nothing. `bearing_rad` is that of the line of sight, to the left.
        """
        body, turn = &self.body.visual[0], M_PI + bearing_rad
        along = left = right = 0.0
        for b in range(YAW_BINS):
            ahead = exp(P.facing_weight * (BIN_COS[b] * cos(turn) - BIN_SIN[b] * sin(turn)))
            leftward = exp(P.facing_weight * (BIN_SIN[b] * cos(turn) + BIN_COS[b] * sin(turn)))
            along += body[b] * (ahead + 1 / ahead) / 2 / FACING_MEAN
            left += body[b] * leftward / FACING_MEAN
            right += body[b] / leftward / FACING_MEAN
        return along, left, right


cdef double neck_likelihood(const double *other, int b) noexcept:
    """The likelihood of bin `b` for the head given the body's histogram, or the reverse."""
    total = 0.0
    for each in range(YAW_BINS):
        total += other[each] * NECK[max(each - b, b - each)]
    return total


cdef void walk_likelihoods(
    const double *visual, double sideways, double toward, double *fits
) noexcept:
    """How well each yaw explains a velocity. People mostly face the way they walk.

    But a turn of the vehicle can pass for a walk, so a velocity counts only as far as the
    crops allow its direction.
    """
    cdef double ahead[YAW_BINS]
    # No sideways speed may still be a walk along the line of sight, if that speed is unknown.
    only_sideways = isnan(toward) and not isnan(sideways)
    sideways, toward = 0.0 if isnan(sideways) else sideways, 0.0 if isnan(toward) else toward
    walks = ramp(hypot(sideways, toward), P.walking_mps / 2, P.walking_mps)
    heading = atan2(sideways, toward)
    peak = peak_ahead = 0.0
    for b in range(YAW_BINS):
        ahead[b] = BIN_COS[b] * cos(heading) + BIN_SIN[b] * sin(heading)
        peak = max(peak, visual[b])
        if ahead[b] >= WITHIN_A_BIN_COS:
            peak_ahead = max(peak_ahead, visual[b])
    for_ahead = P.walking_weight * walks * square(peak_ahead / peak)
    against_sideways = P.not_sideways_weight * (1 - walks) if only_sideways else 0.0
    for b in range(YAW_BINS):
        fits[b] = exp(for_ahead * ahead[b] - against_sideways * square(BIN_SIN[b]))


cdef double peak_rad(const double *weights) noexcept:
    """The mean direction around the strongest peak. A mean of front and back would be sideways.

    The peak is sought at every degree, or the angle of a broad answer would jump between bins.
    """
    cdef double support[360]
    for degree in range(360):
        support[degree] = 0
    for b in range(YAW_BINS):
        for degree in range(360):
            support[degree] += weights[b] * square(POSITIVE_COS[360 + degree - b * BIN_DEG])
    peak = 0
    for degree in range(360):
        if support[degree] > support[peak]:
            peak = degree
    x = y = 0.0
    for b in range(YAW_BINS):
        weight = weights[b] * sqrt(POSITIVE_COS[360 + peak - b * BIN_DEG])
        x, y = x + weight * BIN_COS[b], y + weight * BIN_SIN[b]
    return atan2(y, x)
