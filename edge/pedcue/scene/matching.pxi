# Which of a look's boxes belongs to which track, and which are of someone new.

cdef double START_SCORE = measurements.START_SCORE, SURE_SCORE = measurements.SURE_SCORE
cdef double MATCH_IOU = 0.3, WEAK_MATCH_IOU = 0.4, WEAK_MATCH_GROWTH = 0.13, ECHO_IOU = 0.45
cdef double MATCH_DEVIATIONS_SQUARED = 16.3  # 99.9% of a chi-squared with three degrees of freedom
# In box heights: how far a box strays from a sure track, and the most that any may.
cdef double STRAY_ACROSS = 0.06, STRAY_TOP = 0.08, STRAY_SIZE = 0.12, LONGEST_JUMP = 1.0


cdef struct Gate:  # variances of a track's next box, in its own heights
    double across, top, size
    double vagueness


cdef struct Pair:
    double cost
    int track, detection


cdef list match(list tracks, list detections):
    """Each track's detection, or None: the cheapest pairs first. Marks those that are taken."""
    cdef Track track
    cdef Detection detection
    cdef int t, d
    cdef size_t count = 0
    matched = [None] * len(tracks)
    if not (tracks and detections):
        return matched
    pairs = <Pair *>malloc(len(tracks) * len(detections) * sizeof(Pair))
    if not pairs:
        raise MemoryError
    try:
        for t, track in enumerate(tracks):
            gate = gate_of(track)
            for d, detection in enumerate(detections):
                if may_match(track, &gate, detection):
                    # fmin turns NaN into a number, without which there is no order to sort by.
                    pairs[count] = Pair(fmin(match_cost(track, &gate, detection), INFINITY), t, d)
                    count += 1
        qsort(pairs, count, sizeof(Pair), cheaper)
        for pair in pairs[:count]:
            detection = detections[pair.detection]
            if not detection.taken and matched[pair.track] is None:
                matched[pair.track], detection.taken = detection, True
    finally:
        free(pairs)
    return matched


cdef int cheaper(const void *one, const void *other) noexcept nogil:
    """Ties go by order, so that every machine breaks them alike."""
    a, b = <const Pair *>one, <const Pair *>other
    if a.cost != b.cost:
        return -1 if a.cost < b.cost else 1
    return a.track - b.track if a.track != b.track else a.detection - b.detection


cdef Gate gate_of(Track track) noexcept:
    cdef Gate gate
    state, outline = &track.motion.blended, track.shape.outline
    x, height = fabs(state.mean[X]) + 0.1, height_of(outline)
    sideways = zero_row()
    sideways.of[X], sideways.of[Y] = -state.mean[Y] / x, 1
    size_sd = sqrt(state.covariance[X][X]) / x
    gate.across = square(sd_along(&sideways, state) / x / height) + square(STRAY_ACROSS)
    gate.top = square(size_sd * outline.top / height) + square(STRAY_TOP)
    gate.size = square(size_sd) + square(STRAY_SIZE)
    gate.vagueness = log(gate.across * gate.top * gate.size) + 6 * (1 - track.exists)
    return gate


cdef double deviations_squared(Box expected, const Gate *gate, Box found) noexcept:
    height = height_of(expected)
    return (
        square((bearing_of(found) - bearing_of(expected)) / height) / gate.across
        + square((found.top - expected.top) / height) / gate.top
        + square(log(height_of(found) / height)) / gate.size
    )


cdef bint may_match(Track track, const Gate *gate, Detection detection) noexcept:
    if track.given or detection.given:
        return track.given and detection.given and track.id == detection.id
    expected, found = track.shape.outline, detection.outline
    if detection.score < START_SCORE:
        # Step by step, weak boxes of other sizes would lead a hidden person's track on to a sign.
        alike = fabs(log(height_of(found) / height_of(expected))) <= WEAK_MATCH_GROWTH
        return alike and iou(expected, found) >= WEAK_MATCH_IOU
    # Overlap alone loses a narrow person at a low frame rate; the filter alone loses one whose
    # box jumps as their legs go behind a car. However vague, a track must not take a stranger.
    return iou(expected, found) >= MATCH_IOU or (
        not track.below
        and fabs(bearing_of(found) - bearing_of(expected)) < LONGEST_JUMP * height_of(expected)
        and deviations_squared(expected, gate, found) <= MATCH_DEVIATIONS_SQUARED
    )


cdef double match_cost(Track track, const Gate *gate, Detection detection) noexcept:
    expected, found = track.shape.outline, detection.outline
    misfit = min(deviations_squared(expected, gate, found), 25)
    return misfit + gate.vagueness - 10 * (iou(expected, found) + detection.score)


cdef bint is_newcomer(Detection spare, list detections):
    """Not so a second box on someone: a torso, or they and the tree behind them.

    A sure box has to overlap more to be dismissed, since it may be a companion.
    """
    cdef Detection other
    if spare.taken or spare.given:
        return not spare.taken
    if not spare.score >= START_SCORE:
        return False
    for other in detections:
        if not other.taken:
            continue
        overlap = iou(spare.outline, other.outline)
        inside = intersection(spare.outline, other.outline) > 0.85 * area_of(spare.outline)
        weak = spare.score < min(other.score, SURE_SCORE)
        if overlap > ECHO_IOU or (weak and (overlap > MATCH_IOU or inside)):
            return False
    return True
