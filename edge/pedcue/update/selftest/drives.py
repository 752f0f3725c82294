"""Whether a bundle's priors and crossing model give the obvious cues for made-up detections."""

import math

from pedcue.errors import PedcueError
from pedcue.geometry.angles import YAW_BINS
from pedcue.geometry.lens import Lens
from pedcue.measurements import ROAD_STEPS, Detection, DetectionCycle, Measurements
from pedcue.messages import ALERTS, Pedestrian
from pedcue.records import VehicleMotion
from pedcue.settings import Camera, Settings
from pedcue.world import Models, World

_CAMERA_M, _STATURE_M, _KERB_M = 1.3, 1.72, -2.0
_SETTINGS = Settings(Camera(hfov_deg=66, height_m=_CAMERA_M, pitch_deg=0, yaw_deg=0))
_SIZE_PX = (1280, 720)
_SPEED_MPS, _PACE_MPS = 8.0, 1.4
_FIRST_S, _LAST_S, _CYCLE_S = 3.5, 1.0, 0.1  # times before the bumper reaches the person


def check(models: Models) -> None:
    in_path, walking_in, on_pavement = (
        _drive_at(models, y_m, vy_mps) for y_m, vy_mps in ((0, 0), (0, _PACE_MPS), (-5, 0))
    )
    for people, who in ((in_path, "stands in the path"), (walking_in, "walks into the path")):
        if not any(person.cue == "warning" for person in people):
            raise PedcueError(f"priors.json gives no warning in time of someone who {who}")
    if any(person.cue in ALERTS for person in on_pavement):
        raise PedcueError("with priors.json and crossing.json, someone on the pavement is cued")
    if on_pavement and (walking_in[-1].crossing or 0) < (on_pavement[-1].crossing or 0):
        raise PedcueError("crossing.json rates someone who crosses below someone who stands by")


def _drive_at(models: Models, y_m: float, vy_mps: float) -> list[Pedestrian]:
    """Drives at someone who will be at `y_m`. If they stand, they face away from the vehicle."""
    world, lens, people = World(_SETTINGS, models), Lens(_SETTINGS.camera, _SIZE_PX), []
    facing = [0.0] * YAW_BINS
    facing[YAW_BINS * 3 // 4 if vy_mps else YAW_BINS // 2] = 1.0
    for frame in range(math.floor((_FIRST_S - _LAST_S) / _CYCLE_S) + 1):
        left_s = _FIRST_S - frame * _CYCLE_S
        x_m, now_y_m = _SPEED_MPS * left_s, y_m - vy_mps * left_s
        corners_m = [(x_m, now_y_m + 0.3, _CAMERA_M - _STATURE_M), (x_m, now_y_m - 0.3, _CAMERA_M)]
        road = [float(now_y_m - step * _STATURE_M > _KERB_M) for step in ROAD_STEPS]
        (left, top), (right, bottom) = lens.pixels(corners_m).tolist()
        box = left, top, right, bottom
        seen = Detection(box, 0.85, body=facing, head=facing, presence=0.95, riding=0.0, road=road)
        measured = Measurements(
            frame=frame,
            t_s=frame * _CYCLE_S,
            vehicle=VehicleMotion(_SPEED_MPS, 0.0, "can"),
            size_px=_SIZE_PX,
            cycle=DetectionCycle([seen], road=1.0),
        )
        people += world.step(measured).message.pedestrians
    return people
