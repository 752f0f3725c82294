from collections.abc import Sequence
from typing import final

@final
class Roadside:
    def update(self, dt_s: float, readings: Sequence[float]) -> None: ...
    @property
    def on_road(self) -> float: ...
    @property
    def road_aside(self) -> tuple[float, float]: ...
