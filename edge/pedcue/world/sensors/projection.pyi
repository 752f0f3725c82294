from collections.abc import Sequence
from typing import TypeAlias, final

from numpy.typing import ArrayLike

from pedcue.geometry.lens import Lens
from pedcue.measurements import Detection
from pedcue.world.priors import BoxErrors

_Sides: TypeAlias = tuple[float, float, float, float]

@final
class Viewpoint:
    def __init__(
        self,
        x_m: float,
        y_m: float,
        height_m: float,
        heading_rad: float,
        height_sd_m: float,
        tilt_sd_slope: float,
        is_straightened: bool = False,
    ) -> None: ...
    @property
    def x_m(self) -> float: ...
    @property
    def y_m(self) -> float: ...
    @property
    def height_m(self) -> float: ...
    @property
    def heading_rad(self) -> float: ...
    @property
    def height_sd_m(self) -> float: ...
    @property
    def tilt_sd_slope(self) -> float: ...
    @property
    def is_straightened(self) -> bool: ...

@final
class Observation:
    @property
    def viewpoint(self) -> Viewpoint: ...
    @property
    def detection(self) -> Detection: ...
    @property
    def is_whole(self) -> bool: ...
    @property
    def score(self) -> float: ...
    @property
    def off_the_ground(self) -> float: ...

def observe(
    detections: Sequence[Detection],
    lens: Lens,
    viewpoint: Viewpoint,
    bonnet: list[float] | None,
    errors: BoxErrors,
) -> list[Observation]: ...
def directions(
    points_px: ArrayLike, lens: Lens, viewpoint: Viewpoint
) -> list[tuple[float, float]]: ...
def boxes_px(outlines: list[_Sides], lens: Lens, viewpoint: Viewpoint) -> list[_Sides]: ...
def whole_boxes_px(
    outlines: list[_Sides], lens: Lens, viewpoint: Viewpoint
) -> list[tuple[int, int, int, int]]: ...
