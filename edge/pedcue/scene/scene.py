"""One stretch of driving: the vehicle, everyone around it, and their cues."""

import math
from collections.abc import Iterator

from pedcue.measurements import Look
from pedcue.messages import Pedestrian
from pedcue.scene.crossing import CrossingModel
from pedcue.scene.ego import Ego
from pedcue.scene.priors import Priors
from pedcue.scene.tracking import Assessor, Report, Tracker
from pedcue.settings import Settings

# The road under the vehicle is missed at once, and trusted again only slowly.
_ROAD_LOST_S, _ROAD_FOUND_S = 0.3, 1.0
_ROAD_SURE = (0.4, 0.7)


class Scene:
    def __init__(
        self, settings: Settings, crossing: CrossingModel, priors: Priors, ids: Iterator[int]
    ) -> None:
        self.crossing, self._lens_known = crossing, settings.camera.hfov_deg is not None
        self.ego = Ego(settings)
        self.tracker = Tracker(settings, priors, self.ego, ids)
        self._assessor = Assessor(settings.cues)
        self._road_seen: float | None = None
        self._report: Report | None = None

    def look(self, t_s: float, look: Look) -> list[Pedestrian]:
        """Everyone in view or holding a cue, the most urgent first."""
        travel = self.ego.see(look)
        road_seen = self._see_road(look.road, travel.dt_s)
        self.tracker.update(travel, look.people)
        shown = self._assessor.assess(t_s, self.tracker, self.crossing, road_seen)
        self._report = Report(shown, self.ego.lens, self._lens_known, road_seen > 0.5)
        return self._report.people

    def between_looks(self) -> list[Pedestrian]:
        """The same people and cues, moved on."""
        return self._report.moved_on(self.ego) if self._report else []

    def _see_road(self, road: float, dt_s: float) -> float:
        """The probability that the road map means anything here: not so in a yard, or in snow."""
        low, high = _ROAD_SURE
        now = min(max((road - low) / (high - low), 0.0), 1.0)
        before = now if self._road_seen is None else self._road_seen
        kept = math.exp(-dt_s / (_ROAD_LOST_S if now < before else _ROAD_FOUND_S))
        self._road_seen = now + kept * (before - now)
        return self._road_seen
