from typing import final

from pedcue.settings import Cues
from pedcue.world.ego.odometry import Odometry
from pedcue.world.path import SweptPath
from pedcue.world.priors import Behaviour
from pedcue.world.tracking.track import Track

@final
class NearRisk:
    @property
    def urgent(self) -> float: ...
    @property
    def early(self) -> float: ...
    @property
    def contact_s(self) -> float: ...
    @property
    def moved_off_at(self) -> float: ...
    @property
    def close(self) -> float: ...
    @property
    def beside(self) -> float: ...

@final
class Surroundings:
    def __init__(
        self,
        path: SweptPath,
        odometry: Odometry,
        cues: Cues,
        behaviour: Behaviour,
        left: bool,
        right: bool,
    ) -> None: ...
    def risk(self, track: Track, map_trust: float) -> NearRisk: ...
