"""A scenario played out: where everything truly is in each frame."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs
from numpy.typing import ArrayLike

from pedcue.geometry.angles import wrap_deg
from pedcue.records import Floats
from pedcue.settings import Camera
from pedcue_trainer.simulate.scenario import Actor, Driving, Scenario, Street, Turn

KERB_M = 0.12
BODY_RADIUS_M = 0.25

_STEP_S = 0.02
_TURN_DPS = 180.0
_NECK_LIMIT_DEG = 85.0
_GLANCE_S = 0.3


def place(street: Street, x_m: ArrayLike, y_m: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """From the street's axes to the world's: x, y and the street's heading there, in radians."""
    x, y = np.broadcast_arrays(np.asarray(x_m, float), np.asarray(y_m, float))
    if (radius := street.bend_radius_m) is None:
        return x, y, np.zeros_like(x)
    straight = np.zeros_like(x) if street.bend_from_m is None else np.minimum(x, street.bend_from_m)
    turn = (x - straight) / radius
    return straight + (radius - y) * np.sin(turn), radius - (radius - y) * np.cos(turn), turn


def across_street(street: Street, points_m: Floats) -> Floats:
    """The `y_m` of [..., 3] points of the world."""
    x, y = points_m[..., 0] - (street.bend_from_m or 0), points_m[..., 1]
    if (radius := street.bend_radius_m) is None:
        return y
    bent = radius - np.sign(radius) * np.hypot(x, radius - y)
    return bent if street.bend_from_m is None else np.where(x > 0, bent, y)


@dataclass(frozen=True)
class Simulation:
    """Arrays have a row for each frame, and those about people a column for each of them.

    The world's axes are x, y as `place` gives them, and z up. Angles not named _deg are radians.
    """

    scenario: Scenario
    t_s: Floats
    speed_mps: Floats
    """Negative when reversing, as is `driven_m`."""
    driven_m: Floats
    heading: Floats
    bumper_m: Floats
    """The ground under the middle of the front bumper."""
    body_axes: Floats
    """Like `camera_axes`, but without the shaking."""
    camera_m: Floats
    camera_axes: Floats
    """[frames, 3, 3] rows: the vehicle's forward, left and down, as they shake."""
    feet_m: Floats
    body_yaw: Floats
    head_yaw: Floats
    pace_mps: Floats
    walked_m: Floats
    x_m: Floats
    """From the middle of the bumper, as in a message."""
    y_m: Floats

    def seen_by(self, name: str) -> "Simulation":
        """The same simulation, with the named camera in the place of the front one."""
        camera = structs.replace(self.scenario.settings.all_cameras[name], fps=self.scenario.fps)
        camera_m = _camera_m(camera, self.bumper_m, self.body_axes)
        return replace(
            self, scenario=structs.replace(self.scenario, camera=camera), camera_m=camera_m
        )

    @property
    def gaps_m(self) -> Floats:
        """The distance from the middle of each person to the vehicle's body."""
        vehicle = self.scenario.vehicle
        along_m = np.maximum(self.x_m, -vehicle.tail_m - self.x_m).clip(0)
        return np.hypot(along_m, (np.abs(self.y_m) - vehicle.width_m / 2).clip(0))

    def from_camera(self, points_m: Floats, frame: int | None = None) -> Floats:
        """[frames, points, 3] in the world, or [points, 3] in one frame, to forward, left, down."""
        if frame is not None:
            return (points_m - self.camera_m[frame]) @ self.camera_axes[frame].T
        return (points_m - self.camera_m[:, None]) @ self.camera_axes.transpose(0, 2, 1)

    def view_yaw_deg(self, yaw: Floats) -> Floats:
        away = self.feet_m - self.camera_m[:, None]
        return wrap_deg(np.degrees(yaw - np.arctan2(away[..., 1], away[..., 0])) - 180)

    def impact_s(self, person: int) -> float | None:
        """When the bumper, a flank or the tail reaches them, if one ever does."""
        x_m, y_m = self.x_m[:, person], self.y_m[:, person]
        reach_m = self.scenario.vehicle.width_m / 2 + BODY_RADIUS_M
        for frame in np.flatnonzero((x_m[:-1] > 0) & (x_m[1:] <= 0)):
            share = x_m[frame] / (x_m[frame] - x_m[frame + 1])
            if abs(np.interp(share, [0, 1], y_m[frame : frame + 2])) <= reach_m:
                return float(np.interp(share, [0, 1], self.t_s[frame : frame + 2]))
        touched = (x_m <= 0) & (self.gaps_m[:, person] <= BODY_RADIUS_M)
        return float(self.t_s[touched.argmax()]) if touched.any() else None


def play(scenario: Scenario) -> Simulation:
    camera, drive, street = scenario.camera, scenario.drive, scenario.street
    t_s = np.arange(max(round(scenario.duration_s * scenario.fps), 2)) / scenario.fps

    speed_mps, driven_m = _drive(drive, t_s)

    axle_m = scenario.vehicle.axle_m
    axle_x, axle_y, heading = place(street, driven_m - axle_m, 0.0)
    if drive.turn:
        along_m, x_m, y_m, turned = turning_path(drive.turn, drive.speed_kmh)
        axle_x, axle_y, heading = (
            np.interp(driven_m, along_m, each) for each in (x_m - axle_m, y_m, turned)
        )
    body_axes = _axes(heading, 0 * heading)
    forward, left = body_axes[:, 0], body_axes[:, 1]
    bumper_m = np.stack([axle_x, axle_y, 0 * axle_x], axis=1) + axle_m * forward
    camera_m = _camera_m(camera, bumper_m, body_axes)

    rng = np.random.default_rng([scenario.seed, 1])
    shake = np.radians(drive.shake_deg) * np.minimum(np.abs(speed_mps) / 3, 1)
    nod, weave = (_smooth_noise(rng, t_s, period_s) * shake for period_s in (0.8, 4.0))
    heading = heading + weave

    walks = np.array([_walk(actor, t_s) for actor in scenario.people]).reshape(-1, 5, len(t_s))
    along_m, across_m, facing, pace_mps, walked_m = walks.transpose(1, 2, 0)
    x, y, street_heading = place(street, along_m, across_m)
    beyond_kerb_m = np.maximum(across_m - street.left_kerb_m, street.right_kerb_m - across_m)
    if mouth_m := side_street_m(scenario):
        across_its_kerb = across_m * mouth_m[2] > 0
        beyond_kerb_m[across_its_kerb & (along_m > mouth_m[0]) & (along_m < mouth_m[1])] = -1
    feet_m = np.stack([x, y, KERB_M * np.clip(beyond_kerb_m / 0.3 + 1, 0, 1)], axis=2)

    body_yaw = facing + street_heading
    to_camera = np.arctan2(camera_m[:, 1:2] - y, camera_m[:, 0:1] - x)
    neck_deg = wrap_deg(np.degrees(to_camera - body_yaw)).clip(-_NECK_LIMIT_DEG, _NECK_LIMIT_DEG)
    glancing = np.array([_glancing(actor, t_s) for actor in scenario.people]).reshape(-1, len(t_s))
    offsets_m = feet_m - bumper_m[:, None]
    return Simulation(
        scenario=scenario,
        t_s=t_s,
        speed_mps=speed_mps,
        driven_m=driven_m,
        heading=heading,
        bumper_m=bumper_m,
        body_axes=body_axes,
        camera_m=camera_m,
        camera_axes=_axes(heading, nod),
        feet_m=feet_m,
        body_yaw=body_yaw,
        head_yaw=body_yaw + np.radians(neck_deg) * glancing.T,
        pace_mps=pace_mps,
        walked_m=walked_m,
        x_m=(offsets_m * forward[:, None]).sum(axis=2),
        y_m=(offsets_m * left[:, None]).sum(axis=2),
    )


def turning_path(turn: Turn, speed_kmh: float) -> tuple[Floats, Floats, Floats, Floats]:
    """Distances driven, and at each the rear axle's x and y from its start, and its heading."""
    arc_m, step_m = abs(turn.radius_m) * np.pi / 2, 0.05
    steering_m = min(max(speed_kmh / 3.6 * turn.steering_s, step_m), arc_m)
    into_m = np.arange(0, 2 * arc_m, step_m)
    lock = np.minimum(into_m, arc_m + steering_m - into_m).clip(0, steering_m) / steering_m
    along_m = np.concatenate([[-1], turn.after_m + into_m, [1e4]])
    heading = np.pad(np.cumsum(lock) * step_m / turn.radius_m, 1, "edge")
    steps_m = np.diff(along_m, prepend=0)
    return (
        along_m,
        np.cumsum(steps_m * np.cos(heading)),
        np.cumsum(steps_m * np.sin(heading)),
        heading,
    )


def side_street_m(scenario: Scenario) -> tuple[float, float, float] | None:
    """From where to where a side street opens, and 1 if that is on the left or else -1."""
    if not (turn := scenario.drive.turn):
        return None
    middle_m = turning_path(turn, scenario.drive.speed_kmh)[1][-2] - scenario.vehicle.axle_m
    # The near corner is cut back, as at any junction that trucks use.
    return middle_m - 0.5 * abs(turn.radius_m) - 2.5, middle_m + 6, float(np.sign(turn.radius_m))


def _camera_m(camera: Camera, bumper_m: Floats, body_axes: Floats) -> Floats:
    return (
        bumper_m
        + np.array([-camera.to_bumper_m, camera.left_m, -(camera.height_m or 0)]) @ body_axes
    )


def _drive(drive: Driving, t_s: Floats) -> tuple[Floats, Floats]:
    """The vehicle's speed, and the distance that it has driven, at each time."""
    fine_s = np.arange(0, t_s[-1] + 2 * _STEP_S, _STEP_S)
    until_s = np.minimum(fine_s, np.inf if drive.brake_at_s is None else drive.brake_at_s)
    speed_mps = np.full(len(fine_s), drive.speed_kmh / 3.6)
    if drive.move_off_at_s is not None:
        speed_mps = (drive.acceleration_mps2 * (until_s - drive.move_off_at_s)).clip(0, speed_mps)
    speed_mps = np.maximum(speed_mps - drive.braking_mps2 * (fine_s - until_s), 0)
    driven_m = (np.cumsum(speed_mps) - (speed_mps + speed_mps[0]) / 2) * _STEP_S
    way = -1 if drive.reverse else 1
    return way * np.interp(t_s, fine_s, speed_mps), way * np.interp(t_s, fine_s, driven_m)


def _smooth_noise(rng: np.random.Generator, t_s: Floats, period_s: float) -> Floats:
    """A few sines of about this period, of unit variance together."""
    rates = 2 * np.pi / period_s * np.exp(0.4 * rng.standard_normal(4))
    return np.sin(t_s[:, None] * rates + rng.uniform(0, 2 * np.pi, 4)).sum(axis=1) / np.sqrt(2)


def _axes(heading: Floats, nod: Floats) -> Floats:
    cos, sin, zero = np.cos(heading), np.sin(heading), np.zeros_like(heading)
    forward = np.stack([cos * np.cos(nod), sin * np.cos(nod), -np.sin(nod)], axis=1)
    left = np.stack([-sin, cos, zero], axis=1)
    return np.stack([forward, left, np.cross(left, forward)], axis=1)


def _walk(actor: Actor, t_s: Floats) -> Floats:
    """Rows: x, y, heading, pace and distance walked, in the street's axes."""
    fine_s = np.arange(0, t_s[-1] + 2 * _STEP_S, _STEP_S)
    pace = np.full(len(fine_s), actor.speed_kmh / 3.6)
    heading_deg = np.full(len(fine_s), float(actor.heading_deg))
    for move in sorted(actor.moves, key=lambda move: move.at_s):
        later = fine_s >= move.at_s
        since_s = fine_s[later] - move.at_s
        if not later.any():
            break
        most = move.acceleration_mps2 * since_s
        pace[later] = pace[later][0] + np.clip(move.speed_kmh / 3.6 - pace[later][0], -most, most)
        if move.heading_deg is not None:
            start, most = heading_deg[later][0], _TURN_DPS * since_s
            heading_deg[later] = start + np.clip(wrap_deg(move.heading_deg - start), -most, most)
    heading = np.radians(heading_deg)
    rates = pace * np.stack([np.cos(heading), np.sin(heading), np.ones_like(pace)])
    x, y, walked = (np.cumsum(rates, axis=1) - (rates + rates[:, :1]) / 2) * _STEP_S
    rows = (actor.x_m + x, actor.y_m + y, heading, pace, walked)
    return np.array([np.interp(t_s, fine_s, row) for row in rows])


def _glancing(actor: Actor, t_s: Floats) -> Floats:
    """From 0, looking ahead, to 1, looking at the vehicle."""
    share = np.zeros_like(t_s)
    for start_s, end_s in actor.glances_s:
        inside_s = np.minimum(t_s - start_s, end_s - t_s)
        share = np.maximum(share, np.clip(inside_s / _GLANCE_S + 1, 0, 1))
    return share
