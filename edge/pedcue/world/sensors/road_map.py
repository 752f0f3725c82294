"""Whether the road map means anything here. It does not in a yard, or in snow."""

import math

from pedcue.world.parameters import PARAMETERS

P = PARAMETERS.visibility


class RoadMapMonitor:
    def __init__(self) -> None:
        self._trust: float | None = None

    def update(self, dt_s: float, on_road: float) -> float:
        """Returns the probability that the map is right, given that of being on a road."""
        low, high = P.no_road_probability, P.sure_road_probability
        now = min(max((on_road - low) / (high - low), 0.0), 1.0)
        before = now if self._trust is None else self._trust
        # Trust is lost quickly and regained slowly, since a wrong map takes cues away.
        kept = math.exp(-dt_s / (P.lapse_s if now < before else P.road_found_s))
        self._trust = now + kept * (before - now)
        return self._trust
