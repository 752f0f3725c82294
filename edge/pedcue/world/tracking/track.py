"""All that is remembered of one person."""

import math
from dataclasses import dataclass

from pedcue.messages import CUES, Why
from pedcue.world.ego.odometry import Odometry
from pedcue.world.filters.imm import Dynamics, Imm, Transition
from pedcue.world.filters.orientation import OrientationFilter
from pedcue.world.filters.stature import Footing
from pedcue.world.parameters import ADULT_M, PARAMETERS
from pedcue.world.sensors.gating import Gate
from pedcue.world.sensors.projection import Observation
from pedcue.world.sensors.silhouette import Silhouette
from pedcue.world.tracking.existence import Evidence
from pedcue.world.tracking.roadside import Roadside

P = PARAMETERS.track

NONE, WATCH, CAUTION, WARNING = range(len(CUES))


@dataclass(slots=True)
class CueState:
    level: int = NONE
    """An index into CUES."""
    why: Why | None = None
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
    def __init__(self, first: Observation, dynamics: Dynamics, scale_sd_share: float) -> None:
        """`update` must follow, with the same observation."""
        self.given_id = first.detection.id
        """If their boxes come with one. They are then always believed."""
        self.id = self.given_id or 0
        self.confirmed = self.given_id is not None
        """Until then the track is tentative, and has no id."""
        self.was_sure = False
        """At some time their existence has been near certain."""
        self.seen = False
        """In the last detection cycle."""
        self.below_picture = False
        """In front of the vehicle, under the picture's edge or behind the bonnet."""
        self.age_s = 0.0
        self.unseen_s = 0.0
        """While they could have been seen."""
        self.existence = 0.0
        self.scale = 1.0
        """Their stature over an adult's, which turns the IMM's metres into true ones."""
        self._statures = 0

        self.silhouette = Silhouette(first)
        self.motion = Imm(dynamics, self.silhouette.position(first), scale_sd_share)
        self.orientation, self.roadside = OrientationFilter(), Roadside()
        self.score, self.riding = FadingMean(P.score_memory_s), FadingMean(P.riding_memory_s)
        self.evidence, self.cue = Evidence(), CueState()

    @property
    def published(self) -> bool:
        return self.confirmed and self.existence >= P.published_probability

    def predict(self, dt_s: float, transition: Transition, sink_rad: float) -> None:
        motion = self.motion
        x_m, y_m = motion.x_m, motion.y_m
        motion.predict(transition, self.below_picture)
        self.silhouette.predict(x_m, y_m, motion.x_m, motion.y_m, sink_rad)
        self.age_s += dt_s

    def gate(self) -> Gate:
        return Gate(self.silhouette, self.motion, self.existence, self.below_picture, self.given_id)

    def update(self, dt_s: float, seen: Observation, dynamics: Dynamics) -> None:
        silhouette, motion, detection = self.silhouette, self.motion, seen.detection
        if (factor := silhouette.update(dt_s, seen, motion.ahead_m, motion.x_sd_m)) != 1:
            motion.rescale_range(factor)
        self.score.add(dt_s, seen.score)
        if detection.riding is not None:
            self.riding.add(dt_s, detection.riding)
        if silhouette.whole and detection.road is not None:
            self.roadside.update(dt_s, detection.road)
        self.orientation.remember(dt_s, detection.body, detection.head)

        fix = silhouette.position(seen)
        along, left, right = self.orientation.heading_likelihoods(fix.slope)
        motion.revise_mode_prior(dynamics, self.riding.value, along, left, right)
        motion.update(fix)
        self.seen, self.below_picture, self.unseen_s = True, False, 0.0

    def miss(self, dt_s: float, below_picture: bool) -> None:
        self.orientation.remember(dt_s, None, None)
        self.seen, self.below_picture = False, below_picture
        self.unseen_s = 0.0 if below_picture else self.unseen_s + dt_s

    def footing(self) -> Footing | None:
        """None if this cycle says nothing of their stature."""
        if not (self.seen and self.existence >= P.published_probability):
            return None
        feet = self.silhouette.feet(x_m := self.motion.ahead_m)
        return feet and Footing(x_m, *feet, *self.motion.gain_likelihood())

    def update_stature(self, stature_m: float) -> None:
        """The first estimates count for more, so that a child is soon known for one."""
        self._statures += 1
        least = PARAMETERS.stature.every_s / PARAMETERS.stature.memory_s
        self.scale += max(2 / (self._statures + 1), least) * (stature_m / ADULT_M - self.scale)

    def outline_now(self, odometry: Odometry) -> tuple[float, float, float, float]:
        """Between detection cycles: where they would show if they went on as they were."""
        motion, travel = self.motion, odometry.travel
        x_m, y_m = motion.x_m, motion.y_m
        to_x_m = x_m - travel.dt_s * motion.closing_mps(odometry.speed_mps, odometry.speed_sd_mps)
        to_y_m = y_m + travel.dt_s * motion.vy_mps - travel.turn_rad * (x_m + odometry.lever_m)
        return self.silhouette.outline_at(x_m, y_m, to_x_m, to_y_m)
