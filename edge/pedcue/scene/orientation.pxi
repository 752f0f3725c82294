# Orientation along a track: crops over time, walking direction, and head and body together.
#
# Frames of one person are far from independent, so their log probabilities are averaged over a
# fading memory, not added. That also keeps the result the same at any frame rate.

cdef enum:
    YAW_BINS = 12
    BIN_DEG = 360 // YAW_BINS

# These were chosen on JAAD's training clips, with forests that had not seen them. A weight is the
# power to which a piece of evidence is raised.
cdef double BODY_MEMORY_S = 0.6, HEAD_MEMORY_S = 0.12
cdef double BODY_WEIGHT = 1.2, BODY_FOR_HEAD_WEIGHT = 0.3
cdef double NECK_SD_DEG = 40.0, LOOKING_SD_DEG = 26.0
cdef double WALKING_WEIGHT = 3.0, NOT_SIDEWAYS_WEIGHT = 0.8
# Below the first speed a velocity is noise; from the second it is a walk.
cdef double NOISE_MPS = 0.4, WALK_MPS = 1.0
# Of the picture's peak, in the walk's direction: the first rules it out, the second lets it count.
cdef double RULED_OUT_SHARE = 0.25, ALLOWED_SHARE = 0.7
cdef double ALONG = cos(20 * DEGREE)
# A second peak must be clearly higher before the angle jumps to it.
cdef double STEADINESS = 0.25
cdef double UNREAD_AFTER_S = 0.5
# No single crop can rule a direction out.
cdef double MIN_YAW_PROBABILITY = 0.003
cdef double VIEW_CHANCE = 0.25

cdef double[YAW_BINS] BIN_COS = np.cos(np.radians(YAW_CENTRES_DEG))
cdef double[YAW_BINS] BIN_SIN = np.sin(np.radians(YAW_CENTRES_DEG))
cdef double[YAW_BINS] NECK = bump(NECK_SD_DEG) + 0.01  # by the bins between head and body
cdef double[YAW_BINS] FACES_CAMERA = bump(LOOKING_SD_DEG)
# By degrees, twice round so that no index has to wrap.
cdef double[720] NEARNESS = np.maximum(np.cos(np.radians(np.arange(720) % 360)), 0)


cdef bump(double sd_deg):
    return np.exp((np.array(BIN_COS) - 1) / square(sd_deg * DEGREE))


cdef struct Direction:
    double forward, left


@cython.final
cdef class Yaw:
    """Of a body or a head."""

    cdef double memory_s, unread_s, count
    cdef double log_sums[YAW_BINS]
    cdef double pictured[YAW_BINS]  # what the crops alone have said lately; flat if they have not
    cdef double leaning[YAW_BINS]  # toward the last angle
    cdef readonly double view_yaw_deg  # NaN if unknown
    cdef readonly double confidence  # the probability that the view is right

    def __init__(self, double memory_s):
        self.memory_s, self.unread_s = memory_s, INFINITY
        self.view_yaw_deg = self.confidence = NAN

    cdef void remember(self, double dt_s, probabilities):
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
                self.log_sums[b] += log(crop[b] + MIN_YAW_PROBABILITY)
            self.pictured[b] = exp(self.log_sums[b] / self.count) if self.known() else 1.0
        normalise(self.pictured, YAW_BINS)

    cdef inline bint known(self) noexcept:
        return self.unread_s <= UNREAD_AFTER_S

    cdef void settle(self, const double *fused) noexcept:
        cdef double steadied[YAW_BINS]
        if not self.known():
            self.view_yaw_deg = self.confidence = NAN
            for b in range(YAW_BINS):
                self.leaning[b] = 0
            return
        for b in range(YAW_BINS):
            steadied[b] = fused[b] * (1 + STEADINESS * self.leaning[b])
        yaw = peak_of(steadied)
        self.view_yaw_deg, self.confidence = yaw / DEGREE, 0.0
        view = view_of(rint(self.view_yaw_deg))
        for b in range(YAW_BINS):
            self.leaning[b] = BIN_COS[b] * cos(yaw) + BIN_SIN[b] * sin(yaw)
            if view_of(b * BIN_DEG) == view:
                self.confidence += fused[b]

    cdef Direction direction(self, double bearing) noexcept:
        """A unit vector, shrunk as far as it is unsure: zeros say nothing."""
        if isnan(self.view_yaw_deg):
            return Direction(0, 0)
        yaw = (self.view_yaw_deg + 180) * DEGREE + bearing
        trust = ramp(self.confidence, VIEW_CHANCE, 1)
        return Direction(trust * cos(yaw), trust * sin(yaw))


@cython.final
cdef class OrientationFilter:
    cdef readonly Yaw body, head
    cdef readonly double looking  # NaN if unknown

    def __cinit__(self):
        self.body, self.head, self.looking = Yaw(BODY_MEMORY_S), Yaw(HEAD_MEMORY_S), NAN

    cpdef void remember(self, double dt_s, body, head):
        """One look's probability of each view yaw; None for a crop that was not read."""
        self.body.remember(dt_s, body)
        self.head.remember(dt_s, head)

    cpdef void fuse(self, double sideways_mps, double toward_mps):
        """The velocity is their own, to image right and toward the camera; NaN if unknown."""
        cdef double[YAW_BINS] own_body, body, head
        own_head = &self.head.pictured[0]
        weigh_walk(self.body.pictured, sideways_mps, toward_mps, own_body)
        for b in range(YAW_BINS):
            own_body[b] *= self.body.pictured[b] ** BODY_WEIGHT
        for b in range(YAW_BINS):
            body[b] = own_body[b] * across_neck(own_head, b)
            head[b] = own_head[b] * across_neck(own_body, b) ** BODY_FOR_HEAD_WEIGHT
        normalise(body, YAW_BINS)
        normalise(head, YAW_BINS)
        self.body.settle(body)
        self.head.settle(head)
        self.looking = 0.0 if self.head.known() else NAN
        for b in range(YAW_BINS):
            self.looking += head[b] * FACES_CAMERA[b]


cdef double across_neck(const double *other, int b) noexcept:
    """What the body says for one yaw of the head, or the head for one of the body."""
    total = 0.0
    for each in range(YAW_BINS):
        total += other[each] * NECK[max(each - b, b - each)]
    return total


cdef void weigh_walk(const double *pictured, double sideways, double toward, double *fits) noexcept:
    """How well each yaw explains a velocity. People mostly face the way they walk.

    But a turn of the vehicle can pass for a walk, so a velocity counts only as far as the
    picture allows its direction.
    """
    cdef double ahead[YAW_BINS]
    # With only the sideways speed known, none may mean a walk along the line of sight.
    only_sideways = isnan(toward) and not isnan(sideways)
    sideways, toward = 0.0 if isnan(sideways) else sideways, 0.0 if isnan(toward) else toward
    walks, heading = ramp(hypot(sideways, toward), NOISE_MPS, WALK_MPS), atan2(sideways, toward)
    peak = peak_ahead = 0.0
    for b in range(YAW_BINS):
        ahead[b] = BIN_COS[b] * cos(heading) + BIN_SIN[b] * sin(heading)
        peak = max(peak, pictured[b])
        if ahead[b] >= ALONG:
            peak_ahead = max(peak_ahead, pictured[b])
    for_ahead = WALKING_WEIGHT * walks * ramp(peak_ahead / peak, RULED_OUT_SHARE, ALLOWED_SHARE)
    against_sideways = NOT_SIDEWAYS_WEIGHT * (1 - walks) if only_sideways else 0.0
    for b in range(YAW_BINS):
        fits[b] = exp(for_ahead * ahead[b] - against_sideways * square(BIN_SIN[b]))


cdef double peak_of(const double *weights) noexcept:
    """The mean direction around the strongest peak: front or back, never the side between.

    The peak is sought at every degree, or the angle of a broad answer would jump between bins.
    """
    cdef double support[360]
    for degree in range(360):
        support[degree] = 0
    for b in range(YAW_BINS):
        for degree in range(360):
            support[degree] += weights[b] * square(NEARNESS[360 + degree - b * BIN_DEG])
    peak = 0
    for degree in range(360):
        if support[degree] > support[peak]:
            peak = degree
    x = y = 0.0
    for b in range(YAW_BINS):
        weight = weights[b] * sqrt(NEARNESS[360 + peak - b * BIN_DEG])
        x, y = x + weight * BIN_COS[b], y + weight * BIN_SIN[b]
    return atan2(y, x)


cdef inline int view_of(double view_yaw_deg) noexcept:
    """An index into VIEWS, for an angle of -360 or more."""
    return <int>fmax((view_yaw_deg + 405) / 90, 0) % 4
