# Cues are thresholds on risk. They rise at once, and fall a level at a time.


cdef tuple cue_for(Track track, Risk risk, double crossing, bint unaware, const Cues *cues):
    """The level and the cause of the first threshold that is met."""
    exists, likely = track.exists, cues.caution_probability
    if track.below and exists * risk.driven_at >= cues.urgent_probability:
        return WARNING, "below_picture"
    if exists * risk.urgent >= cues.urgent_probability:
        return WARNING, "collision"
    if unaware and exists * risk.early >= cues.warn_probability:
        return WARNING, "collision"
    if track.below and exists >= likely:
        return CAUTION, "below_picture"
    if exists * risk.in_path >= likely:
        return CAUTION, "in_path"
    if exists * max(risk.entering, risk.eventual) >= likely:
        return CAUTION, "entering"
    if exists * crossing * risk.may_cross >= cues.crossing_probability:
        return CAUTION, "crossing"
    if exists * risk.near_path >= likely:
        return WATCH, "near_path"
    return NONE, None


cdef void steady(Track track, double t_s, Level level, str why, const Cues *cues):
    """Moves their cue toward the one that this look calls for."""
    # Out of sight a cue can neither begin nor fall, and it rises only to a warning.
    hidden = not (track.seen or track.below)
    if level >= track.level and (not hidden or (level == WARNING and track.level >= CAUTION)):
        track.level, track.why, track.held_until_s = level, why, t_s + cues.hold_s
    elif not hidden and t_s >= track.held_until_s:
        track.level, track.why = <Level>(track.level - 1), why or track.why
        track.held_until_s = t_s + cues.hold_s / 2
    if (
        track.unseen_s > cues.hidden_hold_s
        or (hidden and not track.reported())
        or track.exists < REPORTED_FROM / 2
    ):
        track.level = NONE


@cython.final
cdef class Assessment:
    """One track at one look."""

    cdef Track track
    cdef Prediction prediction
    cdef double crossing


@cython.final
cdef class Assessor:
    cdef Cues cues

    def __cinit__(self, cues):
        self.cues = asdict(cues)

    def assess(
        self, double t_s, Tracker tracker not None, CrossingNet net not None, double road_seen
    ):
        """Decides every cue. Gives everyone in view or holding one, the most urgent first."""
        cdef Track track
        if not any([track.named for track in tracker.tracks]):
            return []
        shown = []
        for track in tracker.tracks:
            assessment = self.assess_one(t_s, track, tracker, net, road_seen)
            if (track.seen and track.reported()) or track.level > NONE:
                shown.append(assessment)
        shown.sort(key=urgency)
        return shown

    cdef Assessment assess_one(
        self, double t_s, Track track, Tracker tracker, CrossingNet net, double road_seen
    ):
        cdef double features[FEATURE_COUNT]
        cdef Level level = NONE
        it, vehicle, cues, why = Assessment(), &tracker.vehicle, &self.cues, None
        it.track, it.prediction = track, prediction_of(track, vehicle)
        read_features(track, &it.prediction, vehicle, features)
        it.crossing = net.probability(features)
        if track.seen and track.orientation.looking >= cues.look_probability:
            track.looked_s = t_s
        if track.reported() and it.prediction.x_m <= cues.range_m:
            kerb = kerb_of(track, it.prediction.offset_m, road_seen)
            risk = risk_of(track, &it.prediction, kerb, tracker.passes_kerb, vehicle, cues)
            unaware = t_s - track.looked_s >= cues.look_memory_s
            level, why = cue_for(track, risk, it.crossing, unaware, cues)
        steady(track, t_s, level, why, cues)
        return it


cdef tuple urgency(Assessment it):
    return -<int>it.track.level, fmin(it.prediction.ttc_s, INFINITY), it.prediction.x_m
