"""A camera as a sensor: its lens and extrinsics, and what they make of a detection cycle."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pedcue.lens import Lens
from pedcue.measurements import Detection, DetectionCycle, Flow
from pedcue.settings import Camera
from pedcue.world.ego.mounting import Extrinsics
from pedcue.world.ego.odometry import VisualMotion
from pedcue.world.parameters import PARAMETERS
from pedcue.world.priors import BoxErrors
from pedcue.world.sensors.projection import Observation, observe

P = PARAMETERS.camera


class FieldOfView(NamedTuple):
    """To the left at the picture's two lower corners, and down at its floor."""

    left_slope: float
    right_slope: float
    floor_slope: float


class Realignment(NamedTuple):
    """How far all directions have moved through a nod of the vehicle, or new extrinsics."""

    left_rad: float
    down_rad: float


class CameraSensor:
    def __init__(self, settings: Camera) -> None:
        self.settings, self.extrinsics = settings, Extrinsics(settings)
        self.lens = Lens(settings, (1, 1))
        self._aimed_rad = self.extrinsics.pitch.rad, self.extrinsics.yaw.rad

    @property
    def ahead_share(self) -> float:
        """Where in the frame's width the vehicle is heading."""
        return float(self.lens.pixels([1, 0, 0])[0] / self.lens.size_px[0])

    def field_of_view(self) -> FieldOfView:
        width, height = self.lens.size_px
        floor_px = height * (1 - self.settings.bonnet)
        points_px = [(0.0, floor_px), (width, floor_px), (width / 2, floor_px)]
        left, right, middle = self.lens.directions(points_px).tolist()
        return FieldOfView(left[0], right[0], middle[1])

    def resize(self, size_px: tuple[int, int]) -> None:
        if size_px != self.lens.size_px:
            self.lens = Lens(self.settings, size_px)
            self.lens.aim(*self._aimed_rad)

    def observe(self, detections: Sequence[Detection], errors: BoxErrors) -> list[Observation]:
        return observe(detections, self.lens, self.settings, errors, self.extrinsics.pitch.sd_rad)

    def visual_motion(self, flow: Flow) -> VisualMotion:
        focal = self._focal_widths
        to_mps = focal * (self.settings.height_m or P.usual_height_m) / flow.span_s
        from_pitch_share = self.extrinsics.pitch.sd_rad * P.speed_share_per_rad
        return VisualMotion(
            span_s=flow.span_s,
            speed_mps=flow.growth * to_mps,
            speed_sd_mps=flow.growth_sd * to_mps,
            scale_sd_share=min(from_pitch_share, P.speed_from_pitch_worst_share),
            yaw_rate_radps=flow.shift[0] / focal / flow.span_s,
            yaw_rate_sd_radps=P.flow_sd_factor * (flow.shift_sd / focal / flow.span_s),
        )

    def realign(self, cycle: DetectionCycle, sideslip_rad: float | None) -> Realignment:
        """Learns the extrinsics a little better, and aims the lens by them."""
        flow, lens, extrinsics = cycle.flow, self.lens, self.extrinsics
        if flow and sideslip_rad is not None:
            self._learn_from_focus(flow, sideslip_rad)
        if cycle.horizon is not None and extrinsics.pitch.reference_rad is None:
            horizon_px = [lens.centre_px[0], cycle.horizon * lens.size_px[1]]
            extrinsics.guess_pitch(lens.aim_for(horizon_px)[0])
        old_pitch_rad, old_yaw_rad = self._aimed_rad
        pitch_rad, yaw_rad = self._aimed_rad = extrinsics.pitch.rad, extrinsics.yaw.rad
        lens.aim(pitch_rad, yaw_rad)
        nod_rad = flow.shift[1] / self._focal_widths if flow else 0.0
        return Realignment(yaw_rad - old_yaw_rad, nod_rad + (pitch_rad - old_pitch_rad))

    @property
    def _focal_widths(self) -> float:
        return self.lens.focal_px / self.lens.size_px[0]

    def _learn_from_focus(self, flow: Flow, sideslip_rad: float) -> None:
        """The focus of expansion shows where the camera travels."""
        if not flow.focus:
            return
        pitch_rad, yaw_rad = self.lens.aim_for([each * self.lens.size_px[0] for each in flow.focus])
        floor_rad = math.radians(P.focus_floor_sd_deg)
        yaw_sd_rad, pitch_sd_rad = (
            math.hypot(P.flow_sd_factor * sd / self._focal_widths, floor_rad)
            for sd in flow.focus_sd
        )
        self.extrinsics.pitch.update(pitch_rad, pitch_sd_rad, flow.span_s)
        self.extrinsics.yaw.update(yaw_rad + sideslip_rad, yaw_sd_rad, flow.span_s)
