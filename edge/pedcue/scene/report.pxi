# Tracks as the people of a message.

MIN_RIDING = 0.5  # the probability from which someone is called a cyclist


@cython.final
cdef class Report:
    """What one look says of everyone who is shown."""

    cdef list shown
    cdef readonly list people

    def __cinit__(self, list shown not None, lens, bint lens_known, bint road_known):
        cdef Assessment it
        outlines = [sides_of(it.track.shape.outline) for it in shown]
        self.shown = shown
        self.people = [
            describe(it, box, lens_known, road_known)
            for it, box in zip(shown, whole_boxes(outlines, lens))
        ]

    def moved_on(self, ego):
        """Between looks: the same people and cues, after the vehicle's travel since."""
        cdef Assessment it
        if not self.shown:
            return []
        cdef double lever_m = ego.lever_m
        travel, closing = travel_of(ego.travel), closing_row(ego.speed_mps, ego.speed_sd_mps)
        outlines = [
            sides_of(it.track.outline_after(travel, &closing, lever_m)) for it in self.shown
        ]
        return [
            later(person, box, travel.dt_s, it.prediction.closing_mps)
            for it, person, box in zip(self.shown, self.people, whole_boxes(outlines, ego.lens))
        ]


cdef describe(Assessment it, box, bint lens_known, bint road_known):
    track, prediction = it.track, &it.prediction
    bearing_deg = track.motion.bearing() / DEGREE if lens_known else NAN
    return Pedestrian(
        id=track.id,
        box=box,
        score=rounded(mean_or(track.score, 0) * track.exists, 1000),
        body=describe_yaw(track.orientation.body, bearing_deg),
        head=describe_yaw(track.orientation.head, bearing_deg),
        looking=rounded(track.orientation.looking, 1000),
        crossing=rounded(it.crossing, 1000),
        x_m=rounded(prediction.x_m, 100) if lens_known else None,
        y_m=rounded(prediction.y_m, 100),
        vy_mps=rounded(prediction.vy_mps, 100) if track.age_s > 0 else None,
        ttc_s=rounded(prediction.ttc_s, 100),
        cue=CUES[<int>track.level],
        kind="cyclist" if mean_or(track.riding, 0) >= MIN_RIDING else "pedestrian",
        on_road=rounded(stands_on_road(track), 100) if road_known else None,
        why=track.why if track.level > NONE else None,
    )


cdef describe_yaw(Yaw yaw, double bearing_deg):
    if isnan(yaw.view_yaw_deg):
        return None
    # Rounding down keeps the whole number in the same quadrant as the angle.
    whole_deg = floor(yaw.view_yaw_deg + 1e-6)
    return Orientation(
        VIEWS[view_of(whole_deg)],
        wrapped(whole_deg),
        None if isnan(bearing_deg) else wrapped(rint(wrapped(whole_deg) + 180 + bearing_deg)),
        rounded(yaw.confidence, 100),
    )


cdef later(person, box, double dt_s, double closing_mps):
    x_m, y_m, ttc_s = person.x_m, person.y_m, person.ttc_s
    return replace(
        person,
        box=box,
        x_m=None if x_m is None else round(x_m - closing_mps * dt_s, 2),
        y_m=None if y_m is None else round(y_m + (person.vy_mps or 0) * dt_s, 2),
        ttc_s=None if ttc_s is None else round(max(ttc_s - dt_s, 0.0), 2),
    )


cdef list whole_boxes(list outlines, lens):
    """In whole pixels: inside the frame, and at least one each way."""
    cdef double width, height, left, top, right, bottom
    width, height = lens.size_px
    boxes = []
    for left, top, right, bottom in in_pixels(outlines, lens):
        x, y = pixel(left, 0, width - 1), pixel(top, 0, height - 1)
        boxes.append((x, y, pixel(right, x + 1, width), pixel(bottom, y + 1, height)))
    return boxes


cdef int pixel(double value, double low, double high) noexcept:
    return <int>fmin(fmax(rint(value), low), high)


cdef int wrapped(double whole_deg) noexcept:
    """Into (-180, 180], from under 900."""
    return 180 - (900 - <int>whole_deg) % 360


cdef rounded(double value, double steps):
    """To the nearest of so many steps a unit; None for NaN, and never -0."""
    return None if isnan(value) else rint(value * steps) / steps + 0.0
