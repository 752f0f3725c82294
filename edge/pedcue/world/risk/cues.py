"""Cues are thresholds on risk. They rise at once, and fall a level at a time."""

import math
from typing import NamedTuple

from pedcue.messages import Why
from pedcue.settings import Cues
from pedcue.world.ego.odometry import Odometry
from pedcue.world.parameters import COMMON, PARAMETERS
from pedcue.world.path import Encounter, SweptPath
from pedcue.world.priors import Behaviour
from pedcue.world.risk.collision import Risk, RiskModel
from pedcue.world.risk.crossing_net import CrossingNet
from pedcue.world.risk.surroundings import NearRisk, Surroundings
from pedcue.world.sensors.rig import Rig
from pedcue.world.tracking.track import CAUTION, NONE, WARNING, WATCH, Track


class Assessment(NamedTuple):
    """One track at one detection cycle."""

    track: Track
    encounter: Encounter
    crossing: float


class _TargetCue(NamedTuple):
    """The cue that one cycle's risk calls for, before hysteresis."""

    level: int = NONE
    why: Why | None = None
    is_for_flank: bool = False


class CueLogic:
    """The risk models of one detection cycle, and the thresholds on them."""

    def __init__(
        self,
        cues: Cues,
        path: SweptPath,
        odometry: Odometry,
        rig: Rig,
        behaviour: Behaviour,
        crossing: CrossingNet,
    ) -> None:
        self._cues, self._path, self._rig, self._crossing = cues, path, rig, crossing
        self._ahead = RiskModel(path, cues, behaviour)
        sides = rig.shows_half_of("left"), rig.shows_half_of("right")
        self._around = Surroundings(path, odometry, cues, behaviour, *sides)

    def assess(self, t_s: float, tracks: list[Track]) -> list[Assessment]:
        """Updates every cue. Returns everyone who is in view or holds one, most urgent first."""
        assessed = [self._assess(t_s, track) for track in tracks]
        return sorted(filter(_is_listed, assessed), key=_urgency)

    def _assess(self, t_s: float, track: Track) -> Assessment:
        cues, target = self._cues, _TargetCue()
        encounter = self._path.encounter(track.motion, track.orientation, track.line_of_sight[1])
        crossing = self._crossing.probability(track, encounter)
        if track.seen and track.orientation.looking >= cues.look_probability:
            track.cue.looked_s = t_s
        # Whoever the bumper has passed is safe, unless the flank or the tail is near.
        is_past = encounter.x_m < -COMMON.body_radius_m
        if track.published and encounter.x_m <= cues.range_m:
            map_trust = self._rig.cameras[track.camera].map_trust * cues.trust_kerbs
            risk = self._ahead.risk(track, encounter, map_trust)
            near = self._around.risk(track, map_trust)
            target = _target(t_s, track, risk, near, crossing, cues)
            # The gap to the bumper says nothing of when the flank will meet them.
            if target.level == WARNING and (target.is_for_flank or math.isnan(encounter.ttc_s)):
                encounter.ttc_s = near.contact_s
            is_past &= max(near.beside, near.close, near.early) < cues.caution_probability
        _move_cue(t_s, track, target, is_past, cues)
        return Assessment(track, encounter, crossing)


def _target(
    t_s: float, track: Track, risk: Risk, near: NearRisk, crossing: float, cues: Cues
) -> _TargetCue:
    """The highest cue whose threshold is met."""
    exists, likely = track.existence, cues.caution_probability
    unaware = t_s - track.cue.looked_s >= cues.look_memory_s

    def collides(urgent: float, early: float) -> bool:
        return exists * urgent >= cues.urgent_probability or (
            unaware and exists * early >= cues.warn_probability
        )

    if track.below_picture:
        driven_at = max(risk.driven_at, near.moved_off_at, near.urgent)
        return _TargetCue(
            WARNING if driven_at >= cues.urgent_probability else CAUTION, "below_picture"
        )
    if collides(near.urgent, near.early):
        return _TargetCue(WARNING, "collision", near.beside >= likely)
    if collides(max(risk.urgent, near.moved_off_at), risk.early):
        return _TargetCue(WARNING, "collision")
    if exists * max(risk.in_path, near.close) >= likely:
        return _TargetCue(CAUTION, "in_path")
    if exists * near.beside >= likely:
        return _TargetCue(CAUTION, "beside", is_for_flank=True)
    if exists * max(risk.entering, risk.eventual, near.early) >= likely:
        return _TargetCue(CAUTION, "entering")
    if exists * crossing * risk.may_cross >= cues.crossing_probability:
        return _TargetCue(CAUTION, "crossing")
    if exists * risk.near_path >= likely:
        return _TargetCue(WATCH, "near_path")
    return _TargetCue()


def _move_cue(t_s: float, track: Track, target: _TargetCue, is_past: bool, cues: Cues) -> None:
    """Raises the cue to its target at once, or lowers it by one level after the hold time."""
    cue, hidden = track.cue, not (track.seen or track.below_picture)
    # While someone is hidden their cue can neither begin nor fall, and rises only to a warning.
    if target.level >= cue.level and (
        not hidden or (target.level == WARNING and cue.level >= CAUTION)
    ):
        cue.level, cue.why, cue.is_for_flank = target
        cue.held_until_s = t_s + cues.hold_s
    elif not hidden and t_s >= cue.held_until_s:
        cue.level, cue.why = cue.level - 1, target.why or cue.why
        cue.held_until_s = t_s + cues.hold_s / 2
    if (
        (hidden and track.hypotheses and track.hypotheses.absent_s > cues.hidden_hold_s)
        or (hidden and is_past)
        or (hidden and not track.published)
        or track.existence < PARAMETERS.track.possible_probability
    ):
        cue.level = NONE


def _is_listed(each: Assessment) -> bool:
    return (each.track.seen and each.track.published) or each.track.cue.level > NONE


def _urgency(each: Assessment) -> tuple[int, float, float]:
    ttc_s = each.encounter.ttc_s
    return -each.track.cue.level, math.inf if math.isnan(ttc_s) else ttc_s, abs(each.encounter.x_m)
