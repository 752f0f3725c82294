"""All that is remembered of one person."""

import math
from dataclasses import dataclass

from pedcue.measurements import LYING_WIDTH_PER_HEIGHT
from pedcue.messages import CUES, Why
from pedcue.records import FRONT, POSTURES, Posture
from pedcue.world.ego.odometry import Odometry, Travel
from pedcue.world.filters.imm import Dynamics, Imm, Transition
from pedcue.world.filters.orientation import OrientationFilter
from pedcue.world.filters.stature import SizeEvidence, usual_size_m
from pedcue.world.parameters import LIKELY, PARAMETERS
from pedcue.world.path import SweptPath
from pedcue.world.sensors.coverage import Coverage
from pedcue.world.sensors.gating import Gate
from pedcue.world.sensors.projection import Observation
from pedcue.world.sensors.silhouette import Silhouette
from pedcue.world.tracking.existence import Evidence
from pedcue.world.tracking.hypotheses import Hypotheses
from pedcue.world.tracking.roadside import Roadside

P = PARAMETERS.track

NONE, WATCH, CAUTION, WARNING = range(len(CUES))


@dataclass(slots=True)
class CueState:
    level: int = NONE
    """An index into CUES."""
    why: Why | None = None
    is_for_flank: bool = False
    """The cue is about the vehicle's flank, and not its front."""
    held_until_s: float = -math.inf
    looked_s: float = -math.inf
    """When they last looked at the vehicle."""


@dataclass(slots=True)
class FadingMean:
    memory_s: float
    value: float = 0.0
    _total: float = 0.0
    _count: float = 0.0

    def add(self, dt_s: float, reading: float) -> None:
        kept = math.exp(-dt_s / self.memory_s)
        self._total, self._count = self._total * kept + reading, self._count * kept + 1
        self.value = self._total / self._count


class Track:
    def __init__(
        self, first: Observation, dynamics: Dynamics, scale_sd_share: float, camera: str = FRONT
    ) -> None:
        """`update` must follow, with the same observation."""
        self.camera = camera
        """The camera whose boxes update it. Cameras have different biases, so it keeps to one."""
        self.given_id = first.detection.id
        """The id that their boxes come with, if any. Such a track's existence is always 1."""
        self.id = self.given_id or 0
        self.confirmed = self.given_id is not None
        """Until it is confirmed, a track is tentative and has no id."""
        self.was_sure = False
        """At some time their existence has been near certain."""
        self.age_s = self.existence = self.riding = 0.0
        self.hypotheses: Hypotheses | None = None
        """Where they may be, from the first cycle that misses them until one finds them."""
        self.found_share = PARAMETERS.coverage.findable_share
        """The least share of their height that has been in view when they were detected."""
        self.nearest_view: tuple[float, float] | None = None
        """The height of their largest whole outline, and the slope to its feet."""

        self.silhouette = Silhouette(first)
        self.may_be_returning = not self.silhouette.at_side
        """They may be someone who was held below the picture, unless they entered from a side."""
        self._postures = [FadingMean(P.kind_memory_s, each) for each in _posture_of(first)]
        self.size_m = usual_size_m(self.posture_probabilities)
        """Their stature if they are upright. The range that their boxes give rests on it."""
        self._size_sd_m = PARAMETERS.stature.small_sd_m
        self.motion = Imm(dynamics, self.silhouette.position(first, self.size_m), scale_sd_share)
        self.orientation, self.roadside = OrientationFilter(), Roadside()
        self.score, self._visual_riding = (
            FadingMean(P.evidence_memory_s),
            FadingMean(P.kind_memory_s),
        )
        self.evidence, self.cue = Evidence(), CueState()

    @property
    def seen(self) -> bool:
        """Whether the last detection cycle found them."""
        return self.hypotheses is None

    @property
    def unseen_s(self) -> float:
        """For how long they have been missed, counting only as far as they could be seen."""
        return self.hypotheses.missed_s if self.hypotheses else 0.0

    @property
    def below_picture(self) -> bool:
        """They may well be in the vehicle's way, where the camera cannot see them."""
        blind = self.hypotheses.in_blind_path if self.hypotheses and self.was_sure else 0.0
        return blind >= P.possible_probability and self.published

    @property
    def published(self) -> bool:
        return self.confirmed and self.existence >= LIKELY

    @property
    def posture_probabilities(self) -> list[float]:
        return [each.value for each in self._postures]

    @property
    def posture(self) -> Posture:
        probabilities = self.posture_probabilities
        return POSTURES[probabilities.index(max(probabilities))]

    @property
    def height_m(self) -> float:
        return self.silhouette.height_m(self.size_m)

    @property
    def line_of_sight(self) -> tuple[float, float]:
        """Their range from the camera, and their bearing to the left."""
        return self.silhouette.line_of_sight(self.motion.x_m, self.motion.y_m)

    def predict(self, travel: Travel, step: Transition, sink_rad: float, path: SweptPath) -> None:
        motion = self.motion
        x_m, y_m = motion.x_m, motion.y_m
        motion.predict(step)
        self.silhouette.predict(x_m, y_m, motion.x_m, motion.y_m, sink_rad)
        if self.hypotheses:
            self.hypotheses.predict(travel.dt_s, travel.distance_m, travel.turn_rad, path)
        self.age_s += travel.dt_s

    def gate(self) -> Gate:
        return Gate(self.silhouette, self.motion, self.existence, self.below_picture, self.given_id)

    def hand_over(self, camera: str, seen: Observation) -> None:
        """Moves the track to another camera. `update` must follow.

        The position is reset, or the offset between the cameras would be taken for a velocity.
        """
        self.camera, self.silhouette, self.nearest_view = camera, Silhouette(seen), None
        self.orientation = OrientationFilter()  # its angles count from the line of sight
        if seen.is_whole:
            self.motion.move_to(*self.silhouette.position(seen, self.size_m).place_m)

    def take_over(self, duplicate: "Track") -> None:
        """Takes the identity and the cue of another track of the same person, which then ends."""
        if duplicate.confirmed and (not self.confirmed or duplicate.age_s > self.age_s):
            self.id, self.given_id, self.confirmed = duplicate.id, None, True
            self.age_s, self.evidence, self.existence = (
                duplicate.age_s,
                duplicate.evidence,
                duplicate.existence,
            )
        self.cue = max(self.cue, duplicate.cue, key=lambda cue: cue.level)
        self.was_sure |= duplicate.was_sure

    def update(
        self,
        dt_s: float,
        seen: Observation,
        dynamics: Dynamics,
        since_m: tuple[float, float] | None = None,
    ) -> None:
        """`since_m` is how far they have moved around the vehicle since the picture was taken."""
        silhouette, motion, detection = self.silhouette, self.motion, seen.detection
        if (factor := silhouette.update(dt_s, seen, self.size_m, motion)) != 1:
            motion.rescale_range(factor, seen.viewpoint.x_m, seen.viewpoint.y_m)
        self.score.add(dt_s, seen.score)
        if detection.riding is not None:
            self._visual_riding.add(dt_s, detection.riding)
        if silhouette.whole:
            self._update_whole(dt_s, seen)
        self.orientation.update(dt_s, detection.body, detection.head)

        fix = silhouette.position(seen, self.size_m, self.line_of_sight[0])
        if since_m:
            fix.shift(*since_m)
        along, left, right = self.orientation.heading_likelihoods(fix.bearing_rad)
        motion.revise_mode_prior(dynamics, self._visual_riding.value, along, left, right)
        motion.update(fix)
        self.riding = motion.riding_probability(dynamics, self._visual_riding.value)
        self.hypotheses = None

    def miss(
        self, dt_s: float, coverages: list[Coverage], path: SweptPath, miss_rate: float
    ) -> None:
        self.orientation.update(dt_s, None, None)
        if self.hypotheses is None:
            self.hypotheses = Hypotheses(self.motion, self.height_m, self.found_share, miss_rate)
        (hypotheses := self.hypotheses).miss(dt_s, coverages, path)
        if self.below_picture:  # they are reported where they would be in danger
            x_m, y_m = self.motion.x_m, self.motion.y_m
            self.motion.move_to(hypotheses.x_m, hypotheses.y_m)
            self.silhouette.predict(x_m, y_m, hypotheses.x_m, hypotheses.y_m, 0)

    def size_evidence(self) -> SizeEvidence | None:
        """None if this cycle says nothing of their size."""
        if not (self.seen and self.existence >= LIKELY):
            return None
        if not (feet := self.silhouette.feet(self.size_m, self.line_of_sight[0])):
            return None
        return SizeEvidence(
            self.size_m, *feet, *self.motion.gain_likelihood(), self.posture_probabilities
        )

    def place_covariance_m2(self, motion: Imm) -> tuple[float, float, float]:
        """xx, xy and yy of `motion`, which is their filter or a forecast of it.

        The filter takes their size as known, so its uncertainty is added along the line of sight.
        """
        camera, share = self.silhouette.viewpoint, self._size_sd_m / self.size_m
        x_m, y_m = share * (motion.x_m - camera.x_m), share * (motion.y_m - camera.y_m)
        xx, xy, yy = motion.position_covariance
        return xx + x_m * x_m, xy + x_m * y_m, yy + y_m * y_m

    def update_size(self, size_m: float, size_sd_m: float) -> None:
        factor, self.size_m, self._size_sd_m = size_m / self.size_m, size_m, size_sd_m
        self.motion.rescale(factor, self.silhouette.viewpoint.x_m, self.silhouette.viewpoint.y_m)

    def travel_m(self, travel: Travel, odometry: Odometry) -> tuple[float, float]:
        """How far they move around the vehicle, if they go on as they were."""
        motion, x_m, y_m = self.motion, self.motion.x_m, self.motion.y_m
        closing_mps = motion.closing_mps(odometry.speed_mps, odometry.speed_sd_mps)
        return (
            travel.turn_rad * y_m - travel.dt_s * closing_mps,
            travel.dt_s * motion.vy_mps - travel.turn_rad * (x_m + odometry.axle_m),
        )

    def outline_now(self, odometry: Odometry) -> tuple[float, float, float, float]:
        """Between detection cycles: where they would show if they went on as they were."""
        x_m, y_m = self.motion.x_m, self.motion.y_m
        ahead_m, left_m = self.travel_m(odometry.travel, odometry)
        return self.silhouette.outline_at(x_m, y_m, x_m + ahead_m, y_m + left_m)

    def _update_whole(self, dt_s: float, seen: Observation) -> None:
        """Updates what only a box from head to feet can tell."""
        if seen.detection.road is not None:
            self.roadside.update(dt_s, seen.detection.road)
        for mean, reading in zip(self._postures, _posture_of(seen), strict=True):
            mean.add(dt_s, reading)
        _, top, _, bottom = self.silhouette.outline
        if self.nearest_view is None or bottom - top > self.nearest_view[0]:
            self.nearest_view = bottom - top, bottom


def _posture_of(seen: Observation) -> list[float]:
    """The body forest's posture probabilities, or else a guess from the shape of the box."""
    left, top, right, bottom = seen.detection.box
    if not seen.is_whole:
        return [1.0, 0.0, 0.0]
    lies = float(right - left > LYING_WIDTH_PER_HEIGHT * (bottom - top))
    return seen.detection.posture or [1 - lies, 0.0, lies]
