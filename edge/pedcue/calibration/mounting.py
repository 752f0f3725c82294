"""The camera's pitch and yaw, from a short drive.

It is the estimate that the world makes while driving: everything that stands still streams away
from the direction of travel. That estimate wants a lens that is roughly aimed already, so here the
drive is gone through again until the aim stops changing.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from msgspec.structs import replace

from pedcue.errors import PedcueError
from pedcue.forest import resample
from pedcue.perception.flow import FlowMeter
from pedcue.records import Detections, Floats, Frame, VehicleMotion
from pedcue.settings import Settings
from pedcue.world.ego.odometry import Odometry
from pedcue.world.sensors.camera import CameraSensor

MAX_DRIVE_S = 120.0

_WIDTH_PX = 384
_PAIR_GAP_S = 0.06
_MIN_PAIRS, _MAX_FRAMES = 20, 600
_MOST_PASSES, _SETTLED_DEG = 12, 0.05
_MAX_DOUBT_DEG = 1.0
_MAX_ANGLE_DEG = 30.0
_NOBODY = Detections(np.zeros((0, 4), np.float32), np.zeros(0))
_NO_ROAD = np.zeros((1, 1), np.float32)


@dataclass(frozen=True)
class MountingFit:
    pitch_deg: float
    yaw_deg: float
    doubt_deg: float
    """By how much the two halves of the drive differ from the whole."""
    pairs: int


def find_mounting(frames: Iterable[Frame], settings: Settings, origin: str) -> MountingFit:
    small = list(islice(_reduced(frames), _MAX_FRAMES))
    aim_deg = np.array([settings.camera.pitch_deg or 0, settings.camera.yaw_deg or 0], float)
    for _ in range(_MOST_PASSES):
        camera = replace(settings.camera, pitch_deg=aim_deg[0], yaw_deg=aim_deg[1])
        if not len(aims := np.array([*_aims(small, replace(settings, camera=camera))])):
            break
        before_deg, aim_deg = aim_deg, _middle_deg(aims)
        if np.abs(aim_deg - before_deg).max() < _SETTLED_DEG:
            break
    if len(aims) < _MIN_PAIRS:
        raise PedcueError(
            f"{origin}: too little straight driving; record ten seconds or more by day, "
            "on a straight street with things beside it"
        )
    doubt_deg = max(np.abs(_middle_deg(half) - aim_deg).max() for half in np.array_split(aims, 2))
    if doubt_deg > _MAX_DOUBT_DEG:
        raise PedcueError(
            f"{origin}: the two halves of the drive disagree by {2 * doubt_deg:.1f} degrees; "
            "record a longer one, with less traffic"
        )
    if np.abs(aim_deg).max() > _MAX_ANGLE_DEG:
        raise PedcueError(
            f"{origin}: the camera points over {_MAX_ANGLE_DEG:.0f} degrees off ahead"
        )
    return MountingFit(float(aim_deg[0]), float(aim_deg[1]), float(doubt_deg), len(aims))


def _reduced(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Small enough to keep, and with no wait at a standstill among them."""
    kept_s, last = -math.inf, np.zeros(1, np.int16)
    for frame in frames:
        if frame.t_s > MAX_DRIVE_S:
            return
        if frame.t_s - kept_s >= _PAIR_GAP_S:
            (width, height), kept_s = frame.size_px, frame.t_s
            shape = max(round(height * _WIDTH_PX / width), 1), _WIDTH_PX
            image = resample(frame.image, (0, 0, width, height), shape)[0]
            if image.shape != last.shape or np.abs(image - last).mean() > 1:
                yield Frame(frame.index, frame.t_s, image)
                last = image.astype(np.int16)


def _aims(frames: list[Frame], settings: Settings) -> Iterator[Floats]:
    """[2, 2] for each pair of frames of straight driving: pitch and yaw, each with its error."""
    meter, camera, odometry = FlowMeter(), CameraSensor(settings.camera), Odometry(settings)
    for frame in frames:
        camera.resize(frame.size_px)
        if flow := meter.measure(frame, camera.lens, _NOBODY, _NO_ROAD)[0]:
            odometry.advance(flow.span_s, VehicleMotion())
            odometry.end_cycle(camera.visual_motion(flow))
            if aim := camera.angles_from_flow(flow, odometry.sideslip_rad):
                yield np.array(aim)


def _middle_deg(aims: Floats) -> Floats:
    """The mean of the middle half of each angle, which a passing lorry cannot move."""
    angles, sds = np.moveaxis(aims, 2, 0)
    low, high = np.quantile(angles, (0.25, 0.75), axis=0, method="nearest")
    weights = ((angles >= low) & (angles <= high)) / sds**2
    return np.degrees((angles * weights).sum(axis=0) / weights.sum(axis=0))
