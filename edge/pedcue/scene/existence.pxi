# Whether a track is of a person at all: log odds, summed over a fading memory.

cdef double EVIDENCE_MEMORY_S = 0.6
cdef double SUREST_NO = 0.01
# Looks that are closer together than this repeat each other's mistakes.
cdef double INDEPENDENT_S = 0.15


cdef struct Evidence:  # for and against a person; also the weights of priors.Existence
    double looks, score, presence, off_the_ground, echo


cdef struct Existence:
    double prior, missed_s
    Evidence weights


cdef Evidence evidence_of(Detection detection, list detections, const Vehicle *vehicle):
    # Half of all false boxes are on part of someone, so only the forest's "no" says much.
    presence = or_nan(detection.sighting.presence)
    return Evidence(
        looks=1.0,
        score=logit(detection.score),
        presence=log(max(presence, SUREST_NO)) if presence >= 0 else 0.0,
        off_the_ground=0.0 if detection.cut.bottom else off_the_ground(detection.outline, vehicle),
        echo=echo_of(detection, detections),
    )


cdef double echo_of(Detection detection, list detections):
    """From 0 to 1: how well a stronger track's box explains it. A child before an adult is none."""
    cdef Detection other
    box, best = detection.outline, 0.0
    for other in detections:
        if other.taken and other.score > detection.score:
            inside = intersection(box, other.outline) / area_of(box)
            ratio = height_of(box) / height_of(other.outline)
            best = max(best, inside * min(ratio, 1 / ratio))
    return square(best)


cdef void add_evidence(Evidence *sums, Evidence found, double dt_s, bint first) noexcept:
    """Only for a box. A miss wipes out nothing, so that someone sure outlasts being hidden."""
    kept, weight = exp(-dt_s / EVIDENCE_MEMORY_S), 1.0 if first else min(dt_s / INDEPENDENT_S, 1.0)
    sums.looks = kept * sums.looks + weight * found.looks
    sums.score = kept * sums.score + weight * found.score
    sums.presence = kept * sums.presence + weight * found.presence
    sums.off_the_ground = kept * sums.off_the_ground + weight * found.off_the_ground
    sums.echo = kept * sums.echo + weight * found.echo


cdef double existence_of(Evidence sums, double unseen_s, Existence model) noexcept:
    return sigmoid(
        model.prior
        + model.weights.looks * sums.looks
        + model.weights.score * sums.score
        + model.weights.presence * sums.presence
        + model.weights.off_the_ground * sums.off_the_ground
        + model.weights.echo * sums.echo
        + model.missed_s * unseen_s
    )
