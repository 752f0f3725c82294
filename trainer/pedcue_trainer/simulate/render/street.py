"""Road, pavements, houses, trees and parked vehicles."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from pedcue.records import Floats
from pedcue_trainer.simulate.render.mesh import Mesh, Surface, sheet
from pedcue_trainer.simulate.scenario import Parked, Post, Scenario, Street
from pedcue_trainer.simulate.simulation import KERB_M, place, side_street_m

_SEEN_AHEAD_M = 220.0
_SEEN_BEHIND_M = 90.0
_PAVEMENT_M = 4.0
_STOREY_M = 3.0
_WALLS = (
    (0.62, 0.38, 0.3),
    (0.75, 0.7, 0.6),
    (0.6, 0.6, 0.6),
    (0.7, 0.58, 0.42),
    (0.5, 0.42, 0.38),
)
_PAINTS = (
    (0.7, 0.7, 0.72),
    (0.15, 0.2, 0.4),
    (0.55, 0.1, 0.1),
    (0.2, 0.2, 0.2),
    (0.85, 0.85, 0.85),
)
_TAR, _WHITE = (0.33, 0.33, 0.34), (0.75, 0.75, 0.72)
_DARK, _LAWN = (0.07, 0.08, 0.09), (0.27, 0.34, 0.18)


def build_street(scenario: Scenario, rng: np.random.Generator) -> Mesh:
    street = scenario.street
    end_m = scenario.drive.speed_kmh / 3.6 * scenario.duration_s + _SEEN_AHEAD_M
    if street.bend_radius_m is not None:
        end_m = min(end_m, (street.bend_from_m or 0) + 5 * abs(street.bend_radius_m))
    # Near things first: what they cover is then never shaded.
    parts = [part for car in scenario.parked for part in _car(street, car, rng)]
    parts += [part for post in scenario.posts for part in _post(street, post)]
    looks_back = scenario.cameras or scenario.drive.reverse or not scenario.camera.looks_ahead
    start_m = -min(_SEEN_BEHIND_M, abs(street.bend_radius_m or np.inf)) if looks_back else -10.0
    mouth_m = side_street_m(scenario)
    for kerb_m in (street.left_kerb_m, street.right_kerb_m):
        stretches = [(start_m, end_m)]
        if mouth_m and mouth_m[2] * kerb_m > 0:
            stretches = [(start_m, mouth_m[0]), (mouth_m[1], end_m)]
            parts.append(_side_street(kerb_m, *mouth_m[:2], rng))
        for from_m, to_m in stretches:
            built_to_m = to_m if to_m == end_m else to_m - 15
            parts += _furniture(street, kerb_m, (from_m + 10, to_m - 8 * (to_m < end_m)), rng)
            houses_m = kerb_m + np.copysign(_PAVEMENT_M + 2, kerb_m)
            parts += _houses(street, houses_m, (from_m, built_to_m), rng)
            parts += _pavement(street, kerb_m, from_m, to_m)
    parts += _road(street, start_m, end_m)
    if street.bend_radius_m is None:
        for y_m in range(-15, 20, 5):
            parts.append(_crown(street, end_m, y_m, rng.uniform(3, 7), 7, rng))
    if looks_back and street.bend_radius_m is None:  # sideways, one sees between the houses
        whole_m = np.array([start_m, end_m])
        parts.append(_strip(street, whole_m, [-150, 150], -0.05, _LAWN, Surface.LEAVES))
    return Mesh.join(parts)


def _side_street(kerb_m: float, from_m: float, to_m: float, rng: np.random.Generator) -> Mesh:
    """Built as a straight street is, and then turned to leave the kerb."""
    half_m, straight, end_m = (to_m - from_m) / 2, Street(), _SEEN_BEHIND_M
    parts = [_strip(straight, np.array([0, end_m]), [-half_m, half_m], 0, _TAR, Surface.ASPHALT)]
    for side in (-1, 1):
        parts += _houses(straight, side * (half_m + _PAVEMENT_M + 2), (_PAVEMENT_M + 2, end_m), rng)
        parts += _pavement(straight, side * half_m, _PAVEMENT_M + 8, end_m)
    parts += [_crown(straight, end_m, y_m, rng.uniform(3, 7), 7, rng) for y_m in range(-15, 20, 5)]
    mesh, turn = Mesh.join(parts), np.sign(kerb_m) * np.array([[0, 1], [-1, 0]])
    mesh.vertices[:, :2] = mesh.vertices[:, :2] @ turn + (from_m + half_m, kerb_m)
    mesh.vertices[:, 3:5] = mesh.vertices[:, 3:5] @ turn
    return mesh


def _points(street: Street, x_m: ArrayLike, y_m: ArrayLike, z_m: ArrayLike) -> Floats:
    x, y, _ = place(street, x_m, y_m)
    return np.stack(np.broadcast_arrays(x, y, np.asarray(z_m)), axis=-1)


def _strip(
    street: Street, x: Floats, y: ArrayLike, z: ArrayLike, colour: ArrayLike, surface: Surface
) -> Mesh:
    along, across = np.meshgrid(x, np.asarray(y), indexing="ij")
    uv = np.stack([along, across], axis=2) / 3
    return sheet(_points(street, along, across, z), colour, surface, uv)


def _steps_m(start_m: float, end_m: float) -> Floats:
    return np.linspace(start_m, end_m, max(round((end_m - start_m - 10) / 2), 2))


def _road(street: Street, start_m: float, end_m: float) -> Iterator[Mesh]:
    for dash_m in np.arange(start_m + 4, end_m, 9):
        dash = np.linspace(dash_m, dash_m + 3, 3)
        yield _strip(street, dash, [1.7, 1.82], 0.01, _WHITE, Surface.ASPHALT)
    kerbs_m = [street.right_kerb_m, street.left_kerb_m]
    yield _strip(street, _steps_m(start_m, end_m), kerbs_m, 0.0, _TAR, Surface.ASPHALT)


def _pavement(street: Street, kerb_m: float, start_m: float, end_m: float) -> Iterator[Mesh]:
    whole, out = _steps_m(start_m, end_m), np.sign(kerb_m)
    stone = kerb_m + out * np.array([0, 0.02, 0.18])
    yield _strip(street, whole, stone, [0, KERB_M, KERB_M], (0.6, 0.6, 0.58), Surface.ASPHALT)
    slabs = kerb_m + out * np.array([0.18, _PAVEMENT_M])
    yield _strip(street, whole, slabs, KERB_M, (0.52, 0.5, 0.47), Surface.SLABS)
    lawn = kerb_m + out * np.array([_PAVEMENT_M, _PAVEMENT_M + 8])
    yield _strip(street, whole, lawn, KERB_M, _LAWN, Surface.LEAVES)


def _post(street: Street, post: Post) -> Iterator[Mesh]:
    orange, grey = (0.9, 0.3, 0.05), (0.3, 0.32, 0.33)
    # Rings of a height, a radius and a colour.
    rings = {
        "cone": [
            (0, 0.2, orange),
            (0.3, 0.12, orange),
            (0.31, 0.12, _WHITE),
            (0.5, 0.08, _WHITE),
            (0.51, 0.08, orange),
            (0.75, 0.02, orange),
        ],
        "bollard": [
            (0, 0.1, _DARK),
            (0.9, 0.09, _DARK),
            (0.91, 0.09, _WHITE),
            (1.1, 0.08, _WHITE),
            (1.15, 0, _DARK),
        ],
        "sign": [(0, 0.04, grey), (2.0, 0.04, grey)],
    }[post.kind]
    z, radius = np.array([ring[:2] for ring in rings]).T[:, :, None]
    around = np.linspace(0, 2 * np.pi, 11)
    points = _points(
        street, post.x_m + radius * np.cos(around), post.y_m + radius * np.sin(around), z
    )
    yield sheet(points, np.array([ring[2] for ring in rings])[:, None])
    if post.kind == "sign":
        yield from _block(street, (post.x_m, post.y_m, 2.3), (0.03, 0.6, 0.6), (0.1, 0.25, 0.65))


def own_body(scenario: Scenario, bumper_m: Floats, body_axes: Floats) -> Mesh:
    """The vehicle's own body. It ends just short of a camera on its flank or tail."""
    vehicle, top_m = scenario.vehicle, max(scenario.camera.height_m or 0, 1.3) + 0.2
    size = np.array([vehicle.tail_m - 0.1, vehicle.width_m - 0.1, top_m - 0.35])
    centre = (-vehicle.tail_m / 2, 0, (top_m + 0.35) / 2)
    parts = [*_block(Street(), centre, size, (0.75, 0.76, 0.78))]
    for axle_m in (vehicle.tail_m - vehicle.axle_m, vehicle.axle_m):
        parts += _block(Street(), (-axle_m, 0, 0.4), (0.8, vehicle.width_m - 0.08, 0.8), _DARK)
    body, to_world = Mesh.join(parts), body_axes * [[1], [1], [-1]]
    body.vertices[:, :3] = body.vertices[:, :3] @ to_world + bumper_m
    body.vertices[:, 3:6] = body.vertices[:, 3:6] @ to_world
    return body


def _houses(
    street: Street, y_m: float, stretch_m: tuple[float, float], rng: np.random.Generator
) -> Iterator[Mesh]:
    x_m, end_m = stretch_m
    while x_m < end_m:
        bays, storeys = rng.integers(3, 7), rng.integers(2, 5)
        front_m = y_m + np.copysign(rng.uniform(0, 1.5), y_m)
        colour = np.array(_WALLS[rng.integers(len(_WALLS))]) * rng.uniform(0.85, 1.15)
        u, v = np.meshgrid(np.arange(bays + 1.0), [0.0, storeys], indexing="ij")
        uv, z = np.stack([u, v], axis=2), v * _STOREY_M
        yield sheet(_points(street, x_m + u * 2.5, front_m, z), colour, Surface.FACADE, uv)
        gable = _points(street, x_m, front_m + np.copysign(u * 2.0, y_m), z)
        yield sheet(gable, colour, Surface.FACADE, uv)
        x_m += bays * 2.5 + rng.choice([0.0, 0.0, 4.0])


def _furniture(
    street: Street, kerb_m: float, stretch_m: tuple[float, float], rng: np.random.Generator
) -> Iterator[Mesh]:
    y_m = kerb_m + np.copysign(_PAVEMENT_M + 0.5, kerb_m)
    for x_m in np.arange(*stretch_m, 16) + rng.uniform(0, 8):
        yield from _block(street, (x_m, y_m, 1.8), (0.3, 0.3, 3.6), (0.25, 0.2, 0.15))
        yield _crown(street, x_m, y_m, rng.uniform(4.5, 5.5), rng.uniform(1.5, 2.3), rng)


def _crown(
    street: Street, x_m: float, y_m: float, z_m: float, radius_m: float, rng: np.random.Generator
) -> Mesh:
    around, up = np.meshgrid(np.linspace(0, 2 * np.pi, 13), np.linspace(0, np.pi, 9))
    radius = radius_m * rng.uniform(0.8, 1.15, around.shape)
    radius[:, -1] = radius[:, 0]
    ring = radius * np.sin(up)
    offsets = np.stack([ring * np.cos(around), ring * np.sin(around), radius * np.cos(up)], axis=2)
    colour = np.array([0.22, 0.33, 0.15]) * rng.uniform(0.8, 1.25, 3)
    uv = np.stack([around, up], axis=2) / np.pi
    return sheet(_points(street, x_m, y_m, z_m) + offsets, colour, Surface.LEAVES, uv)


def _block(street: Street, centre: ArrayLike, size: ArrayLike, colour: ArrayLike) -> Iterator[Mesh]:
    signs = np.array(list(itertools.product((-0.5, 0.5), repeat=3))).reshape(2, 2, 2, 3)
    corners = _points(street, *np.moveaxis(np.asarray(centre) + signs * np.asarray(size), 3, 0))
    for axis, side in itertools.product(range(3), range(2)):
        yield sheet(np.moveaxis(corners, axis, 0)[side], colour)


def _car(street: Street, car: Parked, rng: np.random.Generator) -> Iterator[Mesh]:
    """A parked car is nearly a box, so that it hides exactly what the labels say is hidden."""
    paint = _PAINTS[rng.integers(len(_PAINTS))]
    origin = np.array([car.x_m, car.y_m, 0])
    size = np.array([car.length_m, car.width_m, car.height_m])
    parts = [
        ((0, 0, 0.4), (1, 1, 0.46), paint),
        ((0, 0, 0.79), (0.97, 0.95, 0.32), (0.13, 0.16, 0.19)),
        ((0, 0, 0.975), (0.98, 0.97, 0.05), paint),
        ((0, 0, 0.22), (1.01, 1.005, 0.08), _DARK),
        ((0, 0, 0.005), (1.02, 1.05, 0.01), (0.14, 0.14, 0.15)),
        ((-0.5, 0, 0.38), (0.01, 0.28, 0.07), (0.85, 0.85, 0.8)),
        *(((x, 0, 0.14), (0.14, 1.01, 0.28), _DARK) for x in (-0.3, 0.3)),
        *(((-0.5, y, 0.53), (0.01, 0.16, 0.09), (0.6, 0.05, 0.05)) for y in (-0.4, 0.4)),
        *(
            ((x, y, 0.79), (0.03, 0.06, 0.32), paint)
            for x, y in itertools.product((-0.475, -0.15, 0.17, 0.475), (-0.45, 0.45))
        ),
    ]
    for centre, shares, colour in parts:
        yield from _block(street, origin + size * centre, size * shares, colour)
