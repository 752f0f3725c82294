"""The marks: places around the vehicle at which someone stands in the walk test."""

import math
from typing import NamedTuple

from pedcue.settings import Settings, Vehicle
from pedcue.settings.cameras import Face, face_of


class Mark(NamedTuple):
    face: Face
    x_m: float
    y_m: float
    """Forward and left of the middle of the front bumper."""
    where: str


def marks_of(settings: Settings) -> list[Mark]:
    """The marks on each side that has a camera, in the order of a walk round the vehicle."""
    faces = {face_of(camera, settings.vehicle) for camera in settings.all_cameras.values()}
    order: tuple[Face, ...] = ("front", "right", "rear", "left")
    return [each for face in order if face in faces for each in _at(face, settings.vehicle)]


def gap_m(x_m: float, y_m: float, vehicle: Vehicle) -> float:
    """The distance from a place to the nearest part of the vehicle's body."""
    along_m = max(x_m, -vehicle.tail_m - x_m, 0)
    return math.hypot(along_m, max(abs(y_m) - vehicle.width_m / 2, 0))


def _at(face: Face, vehicle: Vehicle) -> list[Mark]:
    """Each mark takes one tape measurement, from a corner or from the middle of a side."""
    half_m, tail_m = vehicle.width_m / 2, vehicle.tail_m
    if face == "front":
        return [
            Mark(face, 8, 0, "8 m ahead of the middle of the front bumper"),
            Mark(face, 4, half_m, "4 m ahead of the front left corner"),
            Mark(face, 4, -half_m, "4 m ahead of the front right corner"),
            Mark(face, 1.5, 0, "1.5 m ahead of the middle of the front bumper"),
        ]
    if face == "rear":
        return [
            Mark(face, -tail_m - 3.5, -half_m, "3.5 m behind the rear right corner"),
            Mark(face, -tail_m - 2, 0, "2 m behind the middle of the rear bumper"),
            Mark(face, -tail_m - 3.5, half_m, "3.5 m behind the rear left corner"),
        ]
    side = 1 if face == "left" else -1
    return [
        Mark(face, 0, side * (half_m + 2), f"2 m to the {face} of the front {face} corner"),
        Mark(face, -tail_m / 2, side * (half_m + 3), f"3 m out from the middle of the {face} side"),
        Mark(face, -tail_m, side * (half_m + 2), f"2 m to the {face} of the rear {face} corner"),
    ]
