"""The camera's pitch and yaw, from a short drive.

It is the estimate that the world model makes while driving: the optical flow of everything that
stands still points away from the direction of travel. That estimate needs angles that are roughly
right already, so it is repeated over the drive until the angles stop changing.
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
_MAX_SPREAD_DEG = 1.0
_MAX_ANGLE_DEG = 30.0
_NOBODY = Detections(np.zeros((0, 4), np.float32), np.zeros(0))
_NO_ROAD = np.zeros((1, 1), np.float32)


@dataclass(frozen=True)
class MountingFit:
    pitch_deg: float
    yaw_deg: float
    spread_deg: float
    """By how much the two halves of the drive differ from the whole."""
    pairs: int


def find_mounting(frames: Iterable[Frame], settings: Settings, origin: str) -> MountingFit:
    small = list(islice(_thumbnails_while_moving(frames), _MAX_FRAMES))
    angles_deg = np.array([settings.camera.pitch_deg or 0, settings.camera.yaw_deg or 0], float)
    for _ in range(_MOST_PASSES):
        camera = replace(settings.camera, pitch_deg=angles_deg[0], yaw_deg=angles_deg[1])
        if not len(estimates := np.array([*_estimates(small, replace(settings, camera=camera))])):
            break
        before_deg, angles_deg = angles_deg, _trimmed_mean_deg(estimates)
        if np.abs(angles_deg - before_deg).max() < _SETTLED_DEG:
            break
    if len(estimates) < _MIN_PAIRS:
        raise PedcueError(
            f"{origin}: too little straight driving; record ten seconds or more by day, "
            "on a straight street with things beside it"
        )
    spread_deg = max(
        np.abs(_trimmed_mean_deg(half) - angles_deg).max() for half in np.array_split(estimates, 2)
    )
    if spread_deg > _MAX_SPREAD_DEG:
        raise PedcueError(
            f"{origin}: the two halves of the drive disagree by {2 * spread_deg:.1f} degrees; "
            "record a longer one, with less traffic"
        )
    if np.abs(angles_deg).max() > _MAX_ANGLE_DEG:
        raise PedcueError(
            f"{origin}: the camera points over {_MAX_ANGLE_DEG:.0f} degrees off ahead"
        )
    return MountingFit(
        float(angles_deg[0]), float(angles_deg[1]), float(spread_deg), len(estimates)
    )


def _thumbnails_while_moving(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Frames that are small enough to keep in memory. Those at a standstill are left out."""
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


def _estimates(frames: list[Frame], settings: Settings) -> Iterator[Floats]:
    """For each pair of frames of straight driving, [2, 2]: pitch and yaw with their sds."""
    meter, camera, odometry = FlowMeter(), CameraSensor(settings.camera), Odometry(settings)
    for frame in frames:
        camera.resize(frame.size_px)
        if flow := meter.measure(frame, camera.lens, _NOBODY, _NO_ROAD)[0]:
            odometry.advance(flow.span_s, VehicleMotion())
            odometry.end_cycle(camera.visual_motion(flow))
            if angles := camera.angles_from_flow(flow, odometry.sideslip_rad):
                yield np.array(angles)


def _trimmed_mean_deg(estimates: Floats) -> Floats:
    """The weighted mean of the middle half of each angle, so that passing traffic drops out."""
    angles, sds = np.moveaxis(estimates, 2, 0)
    low, high = np.quantile(angles, (0.25, 0.75), axis=0, method="nearest")
    weights = ((angles >= low) & (angles <= high)) / sds**2
    return np.degrees((angles * weights).sum(axis=0) / weights.sum(axis=0))
