from collections.abc import Sequence
from typing import final

@final
class SizeEvidence:
    def __init__(
        self,
        size_m: float,
        range_m: float,
        feet_slope: float,
        feet_sd_slope: float,
        gain: float,
        gain_sd: float,
        posture: Sequence[float],
    ) -> None: ...
    @property
    def size_sd_m(self) -> float: ...

def sizes_m(
    people: list[SizeEvidence],
    camera_height_m: float,
    camera_sd_m: float,
    pitch_sd_rad: float,
    scale_sd_share: float,
) -> list[float]: ...
def usual_size_m(posture: Sequence[float]) -> float: ...
