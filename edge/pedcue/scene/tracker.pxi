# The one owner of every track: it predicts, matches, measures, starts and ends them.

cdef Py_ssize_t MAX_TRACKS = 1000
cdef double SURELY = 0.75, HOPELESS = 0.03
cdef double HIDDEN_S = 1.0, LONGEST_GAP_S = 2.0
cdef double GAUGE_EVERY_S = 0.2, STATURE_MEMORY_S = 0.4
# With less than this of someone above the picture's lower edge, a miss says nothing.
cdef double FINDABLE_SHARE = 0.6
cdef double PASSED_M = 2.0, REACH_M = 2.0
cdef double ALIKE = log(1.8)


cdef struct View:  # slopes: to the left at the picture's two sides, and down at its floor
    double left, right, floor


@cython.final
cdef class Tracker:
    cdef readonly list tracks
    cdef object settings, ego, ids
    cdef double hidden_s, ungauged_s
    cdef Dynamics dynamics
    cdef BoxErrors box_errors
    cdef Existence existence
    cdef double passes_kerb
    # As of the last look.
    cdef Vehicle vehicle
    cdef double frame_height  # a slope
    cdef View view  # only if someone was missed

    def __cinit__(self, settings, priors, ego, ids):
        self.tracks, self.settings, self.ego, self.ids = [], settings, ego, ids
        self.hidden_s, self.ungauged_s = max(settings.cues.hidden_hold_s, HIDDEN_S), INFINITY
        self.use(priors)

    def use(self, priors):
        self.dynamics, self.box_errors = Dynamics(priors), asdict(priors.boxes)
        weights = priors.existence
        self.existence = Existence(weights.prior, weights.missed_s, asdict(weights))
        self.passes_kerb = priors.habits.passes_kerb

    def update(self, travel, sightings):
        """One look, after the vehicle has travelled so since the last."""
        cdef Track track
        cdef Detection detection
        if not (sightings or self.tracks):
            return
        lens = self.ego.lens
        self.vehicle = vehicle_of(self.ego, self.settings)
        self.frame_height = lens.size_px[1] / lens.focal_px
        step = transition_of(travel_of(travel), &self.vehicle, self.dynamics)
        dt_s = step.travel.dt_s
        if dt_s > LONGEST_GAP_S:
            self.tracks = [track for track in self.tracks if track.below]
        for track in self.tracks:
            track.predict(&step, self.dynamics)

        detections = detections_of(sightings, lens, self.settings.camera.bonnet)
        matched = match(self.tracks, detections)
        if None in matched:
            self.view = view_through(lens, self.settings.camera.bonnet)
        newcomers = [detection for detection in detections if is_newcomer(detection, detections)]
        for detection in newcomers[: MAX_TRACKS - len(matched)]:
            self.start(detection)
            matched.append(detection)
        if not self.tracks:
            return

        for track, detection in zip(self.tracks, matched):
            if detection is None:
                self.miss(track, dt_s)
            else:
                self.measure(track, dt_s, detection, detections)
            exists = existence_of(track.evidence, track.unseen_s, self.existence)
            track.exists = 1.0 if track.given else exists
        self.gauge(dt_s)
        for track, detection in zip(self.tracks, matched):
            track.orient()
            if not track.named and track.seen and detection.score >= START_SCORE:
                self.name(track)
        self.end()

    cdef void start(self, Detection first):
        track = Track(first)
        place = track.shape.place(first, self.box_errors, self.frame_height)
        track.motion.start(place, &self.vehicle, self.dynamics)
        self.tracks.append(track)
        first.taken, self.ungauged_s = True, INFINITY

    cdef void measure(self, Track track, double dt_s, Detection detection, list detections):
        shape, motion = track.shape, track.motion
        x_sd = sqrt(motion.blended.covariance[X][X])
        factor = shape.see(dt_s, detection, motion.distance(), x_sd)
        if factor != 1:
            motion.slide(factor)
        place = shape.place(detection, self.box_errors, self.frame_height)
        track.read(dt_s, detection)
        riding = mean_or(track.riding, 0)
        motion.picture(track.orientation.body.pictured, place.bearing, riding, self.dynamics)
        motion.measure(place, self.box_errors.lasting_share)

        found = evidence_of(detection, detections, &self.vehicle)
        add_evidence(&track.evidence, found, dt_s, track.evidence.looks == 0)
        track.seen, track.below, track.unseen_s = True, False, 0.0

    cdef void miss(self, Track track, double dt_s):
        track.orientation.remember(dt_s, None, None)
        track.seen, track.below = False, self.has_sunk(track)
        track.unseen_s = 0.0 if track.below else track.unseen_s + dt_s

    cdef bint has_sunk(self, Track track) noexcept:
        """They are surely there, shorter than the camera is high, and too near to be found."""
        x, y = track.motion.distance(), track.motion.blended.mean[Y]
        top, cut = track.shape.outline.top, track.shape.cut
        low = top > 0 and (cut.bottom or self.view.floor - top < FINDABLE_SHARE * ADULT_M / x)
        ahead = self.view.right * x < y < self.view.left * x and not (cut.left or cut.right)
        return low and (track.below or (ahead and track.sure and track.exists >= REPORTED_FROM))

    cdef void gauge(self, double dt_s):
        """Now and then, weighs everyone's stature."""
        cdef Track track
        cdef Footing footing
        cdef double tilts[TILTS]
        self.ungauged_s += dt_s
        if not self.vehicle.camera_height_m or self.ungauged_s < GAUGE_EVERY_S:
            return
        footings = [track.footing(&self.vehicle) for track in self.tracks]
        usable = [footing for footing in footings if footing is not None]
        if not usable:
            return
        self.ungauged_s = 0
        weigh_tilts(usable, &self.vehicle, tilts)
        for track, footing in zip(self.tracks, footings):
            if footing is not None:
                track.gaugings += 1
                blend = max(2 / (track.gaugings + 1), GAUGE_EVERY_S / STATURE_MEMORY_S)
                track.scale += blend * (footing.stature_m(tilts) / ADULT_M - track.scale)
            track.motion.assume_gain(1 / track.scale)

    cdef void name(self, Track track):
        needed = REPORTED_FROM if track.age_s > 0 else SURELY  # a first box may be a fluke
        if track.exists >= needed:
            track.id, track.named = next(self.ids), True

    cdef void end(self):
        cdef Track track
        confirmed = [track for track in self.tracks if not track.sure and track.exists >= SURELY]
        self.tracks = [track for track in self.tracks if not self.is_over(track)]
        for track in confirmed:
            track.sure = True
            if track.seen and track.shape.rose:
                risen = self.risen_as(track)
                if risen is not None:
                    self.tracks.remove(risen)

    cdef bint is_over(self, Track track) noexcept:
        if track.seen:
            return False
        if track.unseen_s > self.hidden_s or track.exists < HOPELESS:
            return True
        if track.below:
            gap_m = track.motion.blended.mean[X] * track.scale - self.vehicle.to_bumper_m
            return gap_m < -PASSED_M and self.vehicle.speed_mps > 0
        bearing = bearing_of(track.shape.outline)
        return track.level < CAUTION and (bearing > self.view.left or bearing < self.view.right)

    cdef Track risen_as(self, Track new):
        """Of those below the picture, the one whom a track that rose out of it is, if any."""
        cdef Track track, nearest = None
        x, y, least = new.motion.blended.mean[X], new.motion.blended.mean[Y], INFINITY
        for track in self.tracks:
            aside = fabs(track.motion.blended.mean[Y] - y)
            if (
                track.below
                and fabs(head_depth(track) - head_depth(new)) < ALIKE
                and x < 2 * fabs(track.motion.blended.mean[X]) + 2
                and aside * track.scale < REACH_M
                and aside < least
            ):
                nearest, least = track, aside
        return nearest


cdef double head_depth(Track track) noexcept:
    """How far a head lies under the horizon, in body widths, tells a child from an adult at any
    distance. This is its logarithm."""
    return log(max(track.shape.outline.top, 1e-6) / width_of(track.shape.outline))


cdef View view_through(lens, double bonnet):
    width, height = lens.size_px
    floor_px = height * (1 - bonnet)
    points = [(0.0, floor_px), (width, floor_px), (width / 2, floor_px)]
    left, right, middle = lens.directions(points).tolist()
    return View(left[0], right[0], middle[1])
