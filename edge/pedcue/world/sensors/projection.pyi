from collections.abc import Sequence
from typing import TypeAlias, final

from pedcue.lens import Lens
from pedcue.measurements import Detection
from pedcue.settings import Camera
from pedcue.world.priors import BoxErrors

_Sides: TypeAlias = tuple[float, float, float, float]

@final
class Observation:
    @property
    def detection(self) -> Detection: ...
    @property
    def score(self) -> float: ...
    @property
    def off_the_ground(self) -> float: ...

def observe(
    detections: Sequence[Detection],
    lens: Lens,
    camera: Camera,
    errors: BoxErrors,
    pitch_sd_rad: float,
) -> list[Observation]: ...
def boxes_px(outlines: list[_Sides], lens: Lens) -> list[_Sides]: ...
def whole_boxes_px(outlines: list[_Sides], lens: Lens) -> list[tuple[int, int, int, int]]: ...
