"""Bicycles and wheelchairs of tubes, each built around whoever sits on it."""

import colorsys
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from pedcue.records import Floats
from pedcue_trainer.simulate.render.mesh import Mesh, sheet

_UP = np.array([0, 0, 1.0])
_RUBBER = (0.07, 0.07, 0.07)


def bicycle(
    joints_m: Mapping[str, Floats], yaw: float, ground_m: float, rng: np.random.Generator
) -> Mesh:
    """`joints_m` has the root of each of the rider's bones."""
    ahead = np.array([np.cos(yaw), np.sin(yaw), 0])
    left = np.cross(_UP, ahead)
    grips = [joints_m[f"hand_{side}"] + 0.06 * ahead - 0.04 * _UP for side in "lr"]
    pedals = [joints_m[f"foot_{side}"] + 0.08 * ahead - 0.07 * _UP for side in "lr"]
    saddle, steerer, cranks = joints_m["pelvis"] - 0.1 * _UP, np.mean(grips, 0), np.mean(pedals, 0)
    radius_m = (saddle[2] - ground_m) * rng.uniform(0.33, 0.39)
    middle = np.array([*cranks[:2], ground_m + radius_m])
    rear, front = middle - 1.25 * radius_m * ahead, middle + 1.8 * radius_m * ahead
    seat, neck = saddle + 0.25 * (cranks - saddle), steerer + 0.3 * (front - steerer)

    paint = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, 0.9), rng.uniform(0.08, 0.8))
    frame = [(saddle, cranks), (seat, neck), (cranks, neck), (steerer, front)]
    frame += [(rear + side * 0.04 * left, end) for side in (-1, 1) for end in (seat, cranks)]
    parts = [_tube(np.array(ends), left, rng.uniform(0.014, 0.024), paint) for ends in frame]
    parts += [_tube(np.array([pedal, cranks]), ahead, 0.012, _RUBBER) for pedal in pedals]
    parts.append(_tube(steerer + np.outer([-1.2, 1.2], grips[0] - steerer), _UP, 0.016, _RUBBER))
    parts.append(_tube(saddle + np.outer([-0.14, 0.1], ahead), left, 0.045, _RUBBER))
    rim, tyre_m = radius_m * _circle(25, ahead, _UP), rng.uniform(0.016, 0.04)
    parts += [_tube(hub + rim, left, tyre_m, _RUBBER) for hub in (rear, front)]
    return Mesh.join(parts)


def wheelchair(
    joints_m: Mapping[str, Floats], yaw: float, ground_m: float, rng: np.random.Generator
) -> Mesh:
    """The arguments are those of `bicycle`."""
    ahead = np.array([np.cos(yaw), np.sin(yaw), 0])
    left, seat = np.cross(_UP, ahead), joints_m["pelvis"] - 0.11 * _UP - 0.12 * ahead
    paint, radius_m = np.full(3, rng.uniform(0.05, 0.6)), rng.uniform(0.27, 0.31)
    corners = np.array([[seat + side * 0.22 * left for side in (-1, 1)]])
    parts = [
        sheet(corners + reach * np.array([[[0]], [[1]]]), _RUBBER)
        for reach in (0.45 * ahead, 0.45 * _UP)
    ]
    for side, corner in zip((-1, 1), corners[0], strict=True):
        hub = np.array([*(corner + side * 0.07 * left + 0.06 * ahead)[:2], ground_m + radius_m])
        castor = np.array([*(corner + 0.52 * ahead)[:2], ground_m + 0.07])
        for middle, size_m in ((hub, radius_m), (castor, 0.07)):
            parts.append(_tube(middle + size_m * _circle(21, ahead, _UP), left, 0.02, _RUBBER))
        frame = [corner + 0.5 * _UP, corner, corner + 0.45 * ahead, castor]
        parts += [_tube(np.array(ends), left, 0.015, paint) for ends in pairwise(frame)]
    return Mesh.join(parts)


def _tube(path_m: Floats, across: Floats, radius_m: float, colour: ArrayLike) -> Mesh:
    """`across` is any direction that the path never takes."""
    second = np.cross(np.gradient(path_m, axis=0), across)
    second /= np.linalg.norm(second, axis=1, keepdims=True)
    return sheet(path_m[:, None] + radius_m * _circle(7, across, second[:, None]), colour)


def _circle(points: int, first: Floats, second: Floats) -> Floats:
    angles = np.linspace(0, 2 * np.pi, points)[:, None]
    return np.cos(angles) * first + np.sin(angles) * second
