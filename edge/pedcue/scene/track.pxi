# All that is remembered of one person.

cdef enum Level:  # indices into CUES
    NONE, WATCH, CAUTION, WARNING

cdef enum:
    ROAD_PLACES = 9

cdef double REPORTED_FROM = 0.5  # the probability of existing from which someone is reported
cdef double SCORE_MEMORY_S = 0.35, RIDING_MEMORY_S = 1.0, ROAD_MEMORY_S = 0.25
cdef double KNOWN_WALK_SD_MPS = 0.6


@cython.final
cdef class Track:
    cdef readonly long long id
    cdef readonly bint named  # they have their id: it was given, or they have been reported
    cdef bint given
    cdef readonly double age_s
    cdef readonly bint seen  # at the last look
    cdef readonly double unseen_s  # while they could have been seen
    cdef bint below  # in front of the vehicle, under the picture's edge or behind the bonnet

    cdef readonly Evidence evidence
    cdef double exists
    cdef bint sure  # at some time, that has been near certain
    cdef double scale  # their stature over ADULT_M
    cdef double gaugings
    cdef FadingMean score, riding
    cdef FadingMean road[ROAD_PLACES]  # at each of ROAD_STEPS
    cdef Shape shape
    cdef readonly Motion motion
    cdef OrientationFilter orientation

    cdef Level level
    cdef str why
    cdef double held_until_s, looked_s

    def __cinit__(self, Detection first not None):
        self.id, self.named, self.given = first.id, first.given, first.given
        self.shape, self.motion, self.orientation = Shape(first), Motion(), OrientationFilter()
        self.scale, self.held_until_s, self.looked_s = 1, -INFINITY, -INFINITY

    cdef inline bint reported(self) noexcept:
        return self.named and self.exists >= REPORTED_FROM

    cdef void predict(self, const Transition *step, Dynamics dynamics) noexcept:
        mean = &self.motion.blended.mean[0]
        x, y = mean[X], mean[Y]
        self.motion.predict(step, dynamics, self.below)
        self.shape.outline = moved(self.shape.outline, x, y, mean[X], mean[Y])
        self.shape.outline.top += step.travel.sink
        self.shape.outline.bottom += step.travel.sink
        self.age_s += step.travel.dt_s

    cdef void read(self, double dt_s, Detection detection):
        """Takes in what was read in their box and beside it."""
        cdef double road[ROAD_PLACES]
        sighting = detection.sighting
        add_reading(&self.score, detection.score, exp(-dt_s / SCORE_MEMORY_S))
        add_reading(&self.riding, or_nan(sighting.riding), exp(-dt_s / RIDING_MEMORY_S))
        if self.shape.whole and sighting.road is not None:
            road, kept = sighting.road, exp(-dt_s / ROAD_MEMORY_S)
            for i in range(ROAD_PLACES):
                add_reading(&self.road[i], road[i], kept)
        self.orientation.remember(dt_s, sighting.body, sighting.head)

    cdef void orient(self):
        """By their own velocity too, as far as it is known."""
        state, bearing = &self.motion.blended, self.motion.bearing()
        unsure_x = state.covariance[VX][VX] > square(KNOWN_WALK_SD_MPS)
        unsure_y = state.covariance[VY][VY] > square(KNOWN_WALK_SD_MPS)
        vx, vy = 0.0 if unsure_x else state.mean[VX], NAN if unsure_y else state.mean[VY]
        toward_mps = NAN if unsure_x else -vx * cos(bearing) - vy * sin(bearing)
        self.orientation.fuse(vx * sin(bearing) - vy * cos(bearing), toward_mps)

    cdef Footing footing(self, const Vehicle *vehicle):
        """None if this look says nothing of their stature."""
        shape = self.shape
        # Unseen feet are guessed at only for want of anything better.
        usable = self.seen and not shape.cut.top and (shape.whole or shape.whole_s == 0)
        if not (usable and self.exists >= REPORTED_FROM):
            return None
        x, feet, feet_sd = self.motion.distance(), shape.outline.bottom, 0.0
        if not shape.whole:
            feet = max(feet, shape.outline.top + ADULT_M / x)
            feet_sd = HEIGHT_FROM_WIDTH_SD * ADULT_M / x
        gain, gain_sd = self.motion.gain_shown()
        footing = Footing()
        footing.weigh(x, feet, feet_sd, gain, gain_sd, vehicle)
        return footing

    cdef Box outline_after(self, Travel travel, const Row *closing, double lever_m) noexcept:
        """Between looks: where they would show if they went on as they were."""
        state = &self.motion.blended
        x, y = state.mean[X], state.mean[Y]
        to_x = x - travel.dt_s * mean_along(closing, state)
        to_y = y + travel.dt_s * state.mean[VY] - travel.turn * (x + lever_m)
        return moved(self.shape.outline, x, y, to_x, to_y)


def boxes_px(tracks, lens):
    """Where they show, or would: a box may reach outside the frame."""
    cdef Track track
    return in_pixels([sides_of(track.shape.outline) for track in tracks], lens)
