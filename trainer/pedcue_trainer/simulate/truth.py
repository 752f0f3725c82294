"""Where the people of a world truly show in the picture, and how much of each."""

from dataclasses import dataclass

import numpy as np

from pedcue.geometry.lens import Lens
from pedcue.records import Boxes, Flags, Floats
from pedcue_trainer.simulate.simulation import Simulation, place

IN_VIEW_SHARE = 0.5
"""Someone is geometrically in view when this much of them is in the frame and not hidden."""

_STRIDE_M, _BICYCLE_M = 1.45, 1.7
# Height and length, in statures.
_FOLDED = {
    "crouching": (0.6, 0.45),
    "sitting": (0.52, 0.55),
    "wheelchair": (0.75, 0.5),
    "lying": (0.2, 1.0),
}
_SOLID_WIDTH_SHARE = 0.7  # of a box; one can see past the rest
_UP, _ACROSS = (grid.ravel() for grid in np.meshgrid(np.linspace(0, 1, 9), [-0.5, 0, 0.5]))


@dataclass(frozen=True)
class TrueBoxes:
    """[frames, people]; people are taken to be upright cards that face the camera."""

    boxes: Boxes
    """Each covers the part of the person that is not hidden. NaN if all is hidden."""
    visible_share: Floats


def true_boxes(world: Simulation) -> TrueBoxes:
    scenario = world.scenario
    frames, people = world.x_m.shape
    stature_m = np.array([actor.stature_m for actor in scenario.people])
    side_on = np.abs(np.sin(np.radians(world.view_yaw_deg(world.body_yaw))))
    stride = np.abs(np.sin(2 * np.pi * world.walked_m / _STRIDE_M)) * world.pace_mps.clip(0, 1)
    width_m = stature_m * (0.31 + side_on * (0.25 * stride - 0.06))
    rides = np.array([actor.rides for actor in scenario.people], bool)
    width_m = np.where(rides, np.maximum(0.6, _BICYCLE_M * side_on), width_m)
    height_m = stature_m.astype(float)
    for row, actor in enumerate(scenario.people):
        if actor.pose != "standing" and not actor.rides:
            tall, long = _FOLDED[actor.pose]
            height_m[row] *= tall
            width_m[:, row] = actor.stature_m * np.maximum(0.33, long * side_on[:, row])

    away = world.feet_m - world.camera_m[:, None]
    across = np.cross(away, [0, 0, 1.0])
    across *= (width_m / np.maximum(np.linalg.norm(across, axis=2), 1e-9))[..., None]
    points = world.feet_m[:, :, None] + across[:, :, None] * _ACROSS[:, None]
    points[..., 2] += height_m[:, None] * _UP
    points = points.reshape(frames, people * len(_UP), 3)

    pixels = Lens(scenario.camera, scenario.size_px).pixels(world.from_camera(points))
    pixels[_behind_parked(world, points)] = np.nan
    pixels = pixels.reshape(frames, people, len(_UP), 2)
    # A bonnet hides what is below its line. Boxes end there, as a detector's do.
    floor_px = scenario.size_px[1] * (1 - scenario.camera.bonnet)
    inside = ((pixels >= 0) & (pixels <= (scenario.size_px[0], floor_px))).all(axis=3)
    if scenario.camera.bonnet:
        pixels[..., 1] = np.minimum(pixels[..., 1], floor_px)
    boxes = np.concatenate([np.fmin.reduce(pixels, axis=2), np.fmax.reduce(pixels, axis=2)], axis=2)
    inside &= ~_behind_others(pixels, boxes, np.linalg.norm(away, axis=2))
    return TrueBoxes(boxes.astype(np.float32), inside.mean(axis=2))


def _behind_others(pixels: Floats, boxes: Floats, ranges_m: Floats) -> Flags:
    """[frames, people, points]: whether someone nearer stands in front of each point."""
    hidden, (x, y) = np.zeros(pixels.shape[:3], bool), np.moveaxis(pixels, 3, 0)
    for row in range(boxes.shape[1]):
        left, top, right, bottom = boxes[:, row].T[..., None, None]
        within = np.abs(2 * x - left - right) < _SOLID_WIDTH_SHARE * (right - left)
        hidden |= (
            within & (y >= top) & (y <= bottom) & (ranges_m > ranges_m[:, row, None])[..., None]
        )
    return hidden


def _behind_parked(world: Simulation, points: Floats) -> Flags:
    """Whether the line from the camera to each point passes through a parked vehicle."""
    hidden = np.zeros(points.shape[:2], dtype=bool)
    for car in world.scenario.parked:
        x, y, heading = place(world.scenario.street, car.x_m, car.y_m)
        cos, sin = np.cos(heading), np.sin(heading)
        axes, centre = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]), np.array([x, y, 0])
        start = (world.camera_m[:, None] - centre) @ axes
        step = (points - centre) @ axes - start + 1e-12
        half = np.array([car.length_m / 2, car.width_m / 2, car.height_m])
        near, far = (-half - start) / step, (half - start) / step
        enters, leaves = np.minimum(near, far).max(axis=2), np.maximum(near, far).min(axis=2)
        hidden |= (enters < leaves) & (enters < 1) & (leaves > 0)
    return hidden
