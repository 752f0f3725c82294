from typing import final

from pedcue.lens import Lens
from pedcue.records import Floats
from pedcue.world.sensors.projection import Viewpoint
from pedcue.world.sensors.silhouette import Silhouette

ACROSS: Floats

@final
class Coverage:
    def __init__(
        self,
        lens: Lens,
        viewpoint: Viewpoint,
        bonnet: list[float] | None,
        readable: list[float] | None,
    ) -> None: ...
    def add_occluder(self, silhouette: Silhouette, range_m: float) -> None: ...
    def share_in_view(self, x_m: float, y_m: float, height_m: float) -> float: ...
