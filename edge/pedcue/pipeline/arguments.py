"""Checks of what a program hands to the pipeline. A wrong unit would make warnings late."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

import msgspec
import numpy as np

from pedcue.errors import PedcueError
from pedcue.messages import REASONS, Reason
from pedcue.records import (
    MAX_SIDE_PX,
    MAX_SPEED_MPS,
    MAX_YAW_RATE_DPS,
    MIN_SIDE_PX,
    ROLLING_BACK_MPS,
    Detections,
    Frame,
    Tracks,
    VehicleMotion,
)
from pedcue.settings import Settings
from pedcue.settings.toml import convert

# Seconds since 1970 stay under this for three centuries.
_LATEST_S = 1e10
# No camera is this slow, and milliseconds come to this at 250 frames a second.
_LONGEST_GAP_S = 4.0


class FrameTimes:
    """A long gap is a pause if it really lasted that long, or if it stands alone. Two in a row, or
    one at the very start, are the wrong unit."""

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None
        self._may_pause = False

    def check(self, t_s: float, what: str) -> None:
        _check_number(t_s, _LATEST_S, what, "it must be in seconds")
        last, self._last = self._last, (t_s, now_s := time.monotonic())
        if last is None:
            return
        gap_s, may_pause = t_s - last[0], self._may_pause
        self._may_pause = gap_s < max(_LONGEST_GAP_S, 2 * (now_s - last[1]))
        if not (may_pause or self._may_pause):
            raise PedcueError(
                f"{what} has grown by {gap_s:g} since the last call; it must be in seconds, not in "
                "milliseconds or nanoseconds"
            )


def check_settings(settings: Settings) -> None:
    """Structs that are built in Python have not been checked as a file's are."""
    if not isinstance(settings, Settings):
        raise PedcueError(
            f"settings must be Settings, as from load_settings, not {_kind(settings)}"
        )
    convert(msgspec.to_builtins(settings, enc_hook=_plain), Settings, "Settings")


def check_frame(frame: Frame, what: str = "frame") -> None:
    if not isinstance(frame, Frame):
        raise PedcueError(f"{what} must be a Frame(index, t_s, image), not {_kind(frame)}")
    for image in (frame.image, *(() if frame.small is None else [frame.small])):
        if not (
            isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,)
        ):
            raise PedcueError(
                f"{what}'s image must be uint8 [height, width, 3] RGB, not {_kind(image)}"
            )
        if not all(MIN_SIDE_PX <= side <= MAX_SIDE_PX for side in image.shape[:2]):
            raise PedcueError(
                f"{what}'s image is {_kind(image)}; each side must be from {MIN_SIDE_PX} to "
                f"{MAX_SIDE_PX} pixels"
            )
    if not (isinstance(frame.index, int | np.integer) and 0 <= frame.index < 1 << 32):
        raise PedcueError(f"{what}'s index must be a whole number from 0, not {frame.index!r:.40}")
    _check_number(frame.t_s, _LATEST_S, f"{what}'s t_s", "it must be in seconds")


def check_cameras(cameras: Mapping[str, Frame], t_s: float) -> None:
    if not isinstance(cameras, Mapping):
        raise PedcueError(f'cameras must be as in {{"rear": frame}}, not {_kind(cameras)}')
    for name, frame in cameras.items():
        check_frame(frame, f"the {name} camera's frame")
        if abs(frame.t_s - t_s) >= _LONGEST_GAP_S:
            raise PedcueError(
                f"the {name} camera's t_s is {frame.t_s - t_s:+g} from the front one's; give each "
                "frame once, with all on one clock, in seconds"
            )


def check_boxes(given: Tracks | Detections) -> None:
    if not isinstance(given, Tracks | Detections):
        raise PedcueError(f"boxes must come as Tracks or Detections, not {_kind(given)}")
    what, boxes = type(given).__name__, given.boxes
    if not (isinstance(boxes, np.ndarray) and boxes.shape[1:] == (4,)):
        raise PedcueError(f"{what}.boxes must be an array of [N, 4], not {_kind(boxes)}")
    for name in ("scores", "ids", "seen") if isinstance(given, Tracks) else ("scores",):
        if not (
            isinstance(each := getattr(given, name), np.ndarray) and each.shape == (len(boxes),)
        ):
            raise PedcueError(
                f"{what}.{name} must be an array of [{len(boxes)}], not {_kind(each)}"
            )
    if isinstance(given, Tracks) and given.seen.dtype != bool:
        raise PedcueError(f"Tracks.seen must be of bool, not {_kind(given.seen)}")
    if not (np.isfinite(boxes).all() and (boxes[:, 2:] >= boxes[:, :2]).all()):
        raise PedcueError(
            f"{what}.boxes must be left, top, right, bottom, and not width and height"
        )
    if len(boxes) and np.abs(boxes).max() <= 1.5:
        raise PedcueError(f"{what}.boxes must be in pixels, and not in shares of the picture")
    if not ((given.scores >= 0) & (given.scores <= 1)).all():
        raise PedcueError(f"{what}.scores must be from 0 to 1")


def check_reason(reason: Reason | None) -> None:
    if reason not in (*REASONS, None):
        raise PedcueError(f"{reason!r:.40} is no reason; for a lost frame use stalled or no_camera")


def checked_motion(vehicle: VehicleMotion | None) -> VehicleMotion:
    """In plain floats, and reversing if its speed says so."""
    if vehicle is None:
        return VehicleMotion()
    if not isinstance(vehicle, VehicleMotion):
        raise PedcueError(f"vehicle must be a VehicleMotion, not {_kind(vehicle)}")
    if vehicle.indicator not in ("left", "right", None):
        raise PedcueError(f"indicator must be left, right or None, not {vehicle.indicator!r:.40}")
    speed_mps = _reading(vehicle.speed_mps, MAX_SPEED_MPS, "speed_mps", "metres a second")
    yaw_rate_dps = _reading(vehicle.yaw_rate_dps, math.inf, "yaw_rate_dps", "degrees a second")
    reversing = bool(vehicle.reversing) or (speed_mps or 0) < -ROLLING_BACK_MPS
    if reversing and speed_mps:
        speed_mps = -abs(speed_mps)
    # A robot may spin on the spot. The world takes such a rate for unknown, and reads the picture.
    if abs(yaw_rate_dps or 0) > MAX_YAW_RATE_DPS:
        yaw_rate_dps = None
    return replace(vehicle, speed_mps=speed_mps, yaw_rate_dps=yaw_rate_dps, reversing=reversing)


def _reading(value: float | None, limit: float, what: str, unit: str) -> float | None:
    """NaN is a sensor's way to say that it does not know."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return None
    _check_number(value, limit, what, f"it must be in {unit}")
    return float(value)


def _check_number(value: object, limit: float, what: str, advice: str) -> None:
    if not (isinstance(value, Real) and abs(float(value)) <= limit):
        raise PedcueError(f"{what} is {value!r:.40}; {advice}")


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _kind(value: object) -> str:
    return (
        f"{value.dtype} {list(value.shape)}"
        if isinstance(value, np.ndarray)
        else type(value).__name__
    )
