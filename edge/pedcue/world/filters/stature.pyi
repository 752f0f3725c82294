from typing import final

@final
class Footing:
    def __init__(
        self, x_m: float, feet_slope: float, feet_sd_slope: float, gain: float, gain_sd: float
    ) -> None: ...

def statures_m(
    footings: list[Footing], camera_height_m: float, pitch_sd_rad: float, scale_sd_share: float
) -> list[float]: ...
