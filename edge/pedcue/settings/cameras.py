"""The cameras of a unit by name, with what a name says of a camera's place."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from pedcue.errors import PedcueError
from pedcue.records import FRONT, MAX_CAMERAS
from pedcue.settings.scene import Camera, Vehicle

Face = Literal["front", "left", "rear", "right"]
"""The faces are in order of quarter turns to the left."""


def check_names(names: Iterable[str]) -> None:
    for count, name in enumerate(names, 2):
        if name.lower() == FRONT:
            raise ValueError("the front camera's settings go under [camera], not [cameras.front]")
        if not re.fullmatch(r"[A-Za-z][\w-]{0,15}", name, re.ASCII):
            raise ValueError(
                f"a camera's name is up to 16 letters, digits and dashes: {name!r:.40}"
            )
        if count > MAX_CAMERAS:
            raise ValueError(f"a unit takes {MAX_CAMERAS} cameras at most, the front one included")


def placed(name: str, camera: Camera, vehicle: Vehicle) -> Camera:
    """A camera that looks to a side or back, with no place given, is put on that vehicle face."""
    yaw_deg = _yaw_named_deg(name, vehicle) if camera.yaw_deg is None else camera.yaw_deg
    camera = replace(camera, yaw_deg=yaw_deg)
    if camera.looks_ahead or camera.left_m:
        return camera
    if abs(yaw_deg) > 150:
        return replace(camera, to_bumper_m=camera.to_bumper_m or vehicle.tail_m)
    return replace(camera, left_m=vehicle.width_m / (2 if yaw_deg > 0 else -2))


def face_of(camera: Camera, vehicle: Vehicle) -> Face:
    """The face of the vehicle that a camera sits on, and so looks outward from."""
    if camera.looks_ahead:
        return "front"
    at_tail = abs(camera.left_m) < vehicle.width_m / 4 or camera.to_bumper_m > vehicle.tail_m - 0.2
    if at_tail and abs(camera.yaw_deg or 0) >= 135:
        return "rear"
    return "left" if (camera.left_m or camera.yaw_deg or 0) > 0 else "right"


def _yaw_named_deg(name: str, vehicle: Vehicle) -> float:
    kerb_deg = -90.0 if vehicle.keeps == "right" else 90.0
    words = {"left": 90.0, "right": -90.0, "rear|back|behind|revers": 180.0, "offside": -kerb_deg}
    for word, yaw_deg in (words | {"side|near|kerb": kerb_deg, "close|bumper": 0.0}).items():
        if re.search(word, name.lower()):
            return yaw_deg
    raise PedcueError(
        f"cameras.{name}.yaw_deg must say which way it looks, or name it left, right or rear"
    )
