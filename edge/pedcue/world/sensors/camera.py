"""A camera as a sensor: its lens and extrinsics, and what they make of a detection cycle."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pedcue.geometry.lens import Lens
from pedcue.geometry.panorama import Panorama, is_straightened
from pedcue.measurements import BONNET_COLUMNS, Detection, DetectionCycle, Flow, Visibility
from pedcue.records import FRONT
from pedcue.settings import Camera, Vehicle
from pedcue.world.ego.height import HeightEstimate
from pedcue.world.ego.mounting import Extrinsics
from pedcue.world.ego.odometry import VisualMotion
from pedcue.world.parameters import COMMON, PARAMETERS
from pedcue.world.priors import BoxErrors
from pedcue.world.sensors.coverage import ACROSS, Coverage, across
from pedcue.world.sensors.projection import Observation, Viewpoint, directions, observe

P = PARAMETERS.camera

_CAR = Vehicle()

_Angle = tuple[float, float]
"""An angle and its deviation, in radians."""


class Realignment(NamedTuple):
    """How far all directions have moved through a nod of the vehicle, or new extrinsics."""

    left_rad: float
    down_rad: float


class CameraSensor:
    def __init__(self, settings: Camera, vehicle: Vehicle = _CAR, name: str = FRONT) -> None:
        self.name, self._vehicle = name, vehicle
        self._is_straightened = is_straightened(settings, is_front=name == FRONT)
        self._panorama_edges: tuple[object, list[tuple[float, float]]] = None, []
        self.settings, self.extrinsics = settings, Extrinsics(settings)
        self.height, self.lens = HeightEstimate(settings.height_m), Lens(settings, (1, 1))
        self._angles_rad = self.extrinsics.pitch.rad, self.extrinsics.yaw.rad
        self.learned_bonnet: list[float] | None = None

    @property
    def bonnet(self) -> list[float] | None:
        given = self.settings.bonnet
        return [given] * BONNET_COLUMNS if given else self.learned_bonnet

    @property
    def ahead_share(self) -> float:
        """Where in the frame's width the vehicle is heading."""
        if self._is_straightened or not self.settings.looks_ahead:
            return 0.5
        share = float(self.lens.pixels([1, 0, 0])[0] / self.lens.size_px[0])
        return 0.5 if math.isnan(share) else share

    @property
    def viewpoint(self) -> Viewpoint:
        place, stature = self.settings, PARAMETERS.stature
        tilt_sd = math.hypot(
            self.extrinsics.pitch.sd_rad, stature.uneven_share**0.5 * stature.hill_sd_slope
        )
        heading_rad = math.radians(place.yaw_deg or 0)
        place_m = -place.to_bumper_m, place.left_m, self.height.m
        return Viewpoint(*place_m, heading_rad, self.height.sd_m, tilt_sd, self._is_straightened)

    def coverage(self, visibility: Visibility | None = None) -> Coverage:
        viewpoint = self.viewpoint
        edges = self._straightened_edges() if self._is_straightened else self._edges(viewpoint)
        return Coverage(viewpoint, edges, visibility.found if visibility else None)

    def _edges(self, viewpoint: Viewpoint) -> list[tuple[float, float]]:
        points = np.zeros((2, len(ACROSS), 2))
        points[:, :, 0], points[0, :, 1] = ACROSS, 1 - across(self.bonnet, 0)
        return directions(points * self.lens.size_px, self.lens, viewpoint)

    def _straightened_edges(self) -> list[tuple[float, float]]:
        """The detector searches only the panorama, so its edges bound the coverage."""
        if (key := (self.lens.size_px, self.bonnet)) != self._panorama_edges[0]:
            panorama = Panorama(self.settings, self._vehicle, self.lens.size_px)
            ahead, left, down = np.vstack(panorama.edges(ACROSS, self.bonnet)).T
            turned = np.arctan2(left, ahead) - math.radians(self.settings.yaw_deg or 0)
            azimuths = (turned + math.pi) % math.tau - math.pi
            self._panorama_edges = key, list(zip(azimuths.tolist(), down.tolist(), strict=True))
        return self._panorama_edges[1]

    def resize(self, size_px: tuple[int, int]) -> None:
        if size_px != self.lens.size_px:
            self.lens = Lens(self.settings, size_px)
            self.lens.set_angles(*self._angles_rad)

    def observe(self, detections: Sequence[Detection], errors: BoxErrors) -> list[Observation]:
        return observe(detections, self.lens, self.viewpoint, self.bonnet, errors)

    def visual_motion(self, flow: Flow) -> VisualMotion:
        """The flow treats its corners as independent, so its angular error is widened here."""
        focal = self._focal_widths
        to_mps = focal * self.height.m / flow.span_s
        return VisualMotion(
            span_s=flow.span_s,
            speed_mps=flow.growth * to_mps,
            speed_sd_mps=flow.growth_sd * to_mps,
            yaw_rate_radps=flow.shift[0] / focal / flow.span_s,
            yaw_rate_sd_radps=COMMON.doubt_sds * flow.shift_sd / focal / flow.span_s,
        )

    def realign(self, cycle: DetectionCycle, sideslip_rad: float | None) -> Realignment:
        """Updates the extrinsics from this cycle, and applies them to the lens."""
        flow, lens, extrinsics = cycle.flow, self.lens, self.extrinsics
        if flow and (angles := self.angles_from_flow(flow, sideslip_rad)):
            extrinsics.pitch.update(*angles[0], flow.span_s)
            extrinsics.yaw.update(*angles[1], flow.span_s)
        if cycle.horizon is not None and extrinsics.pitch.reference_rad is None:
            horizon_px = [lens.centre_px[0], cycle.horizon * lens.size_px[1]]
            extrinsics.update_pitch_prior(lens.angles_for(horizon_px)[0])
        old_pitch_rad, old_yaw_rad = self._angles_rad
        pitch_rad, yaw_rad = self._angles_rad = extrinsics.pitch.rad, extrinsics.yaw.rad
        lens.set_angles(pitch_rad, yaw_rad)
        nod_rad = flow.shift[1] / self._focal_widths if flow else 0.0
        return Realignment(yaw_rad - old_yaw_rad, nod_rad + (pitch_rad - old_pitch_rad))

    @property
    def _focal_widths(self) -> float:
        return self.lens.focal_px / self.lens.size_px[0]

    def angles_from_flow(
        self, flow: Flow, sideslip_rad: float | None
    ) -> tuple[_Angle, _Angle] | None:
        """The pitch and the yaw, if the focus of expansion shows where the camera travels."""
        if not flow.focus or sideslip_rad is None:
            return None
        pitch_rad, yaw_rad = self.lens.angles_for(
            [each * self.lens.size_px[0] for each in flow.focus]
        )
        floor_rad = math.radians(P.focus_floor_sd_deg)
        yaw_sd_rad, pitch_sd_rad = (
            math.hypot(COMMON.doubt_sds * sd / self._focal_widths, floor_rad)
            for sd in flow.focus_sd
        )
        return (pitch_rad, pitch_sd_rad), (yaw_rad + sideslip_rad, yaw_sd_rad)
