"""Scenarios around a truck and a van, after UN R159, R151 and R158, and harmless ones.

Each scenario is about its first person.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from pedcue.settings.scene import with_profiles
from pedcue.settings.toml import convert
from pedcue_trainer.simulate.scenario import Actor, Scenario
from pedcue_trainer.simulate.simulation import play, side_street_m

Table = dict[str, Any]
Rng = np.random.Generator


def _fisheye(
    hfov_deg: float, height_m: float, pitch_deg: float, yaw_deg: float, **place: float
) -> Table:
    angles = {"hfov_deg": hfov_deg, "pitch_deg": pitch_deg, "yaw_deg": yaw_deg}
    return {"lens_model": "fisheye", "height_m": height_m, **angles, **place}


FITTINGS: dict[str, dict[str, Table]] = {
    "truck": {
        "front": _fisheye(160, 2.2, 30, 0),
        "right": _fisheye(170, 2.2, 30, -100, to_bumper_m=1.5, left_m=-1.3),
        "rear": _fisheye(160, 1.2, 20, 180),
    },
    "van": {
        "front": _fisheye(140, 1.9, 15, 0),
        "right": _fisheye(170, 1.5, 20, -100, to_bumper_m=1.5, left_m=-1.15),
        "rear": _fisheye(160, 2.2, 35, 180),
    },
}
"""The cameras are fitted as docs/reference/cameras.md advises."""


class Footprint(NamedTuple):
    half_m: float
    length_m: float


class ZoneCase(NamedTuple):
    name: str
    build: Callable[[Footprint, Rng], Table]
    cameras: tuple[str, ...] = ()
    """The cameras to render beside the front one. The others would see nothing of this case."""
    finish: Callable[[Scenario, Rng], Scenario] = lambda scenario, _: scenario
    """Places the people whose start depends on the vehicle's path."""

    def scenario(self, vehicle: str, seed: int) -> Scenario:
        rng = np.random.default_rng([seed, *(self.name + vehicle).encode()])
        fitting = FITTINGS[vehicle]
        table: Table = {
            "duration_s": 1,
            "seed": int(rng.integers(2**31)),
            "size_px": (960, 540),
            "camera": fitting["front"] | {"fps": 10},
            "cameras": {name: fitting[name] for name in self.cameras},
            "vehicle": {"profile": vehicle},
        }
        size = convert(with_profiles(table, self.name), Scenario, self.name).vehicle
        table |= self.build(Footprint(size.width_m / 2, size.length_m), rng)
        scenario = convert(with_profiles(table, self.name), Scenario, self.name)
        return self.finish(scenario, rng)


def _anyone(rng: Rng) -> Table:
    """A child, an adult or a cyclist."""
    who = rng.integers(3)
    return {
        "stature_m": rng.uniform(1.55, 1.9) if who else rng.uniform(1.1, 1.3),
        "rides": bool(who == 2),
    }


def _rider(rng: Rng, **rest: Any) -> Table:
    return {"stature_m": rng.uniform(1.55, 1.9), "rides": True, **rest}


def _crossing_close(body: Footprint, rng: Rng) -> Table:
    """R159: someone crosses 0.8 to 3.7 m before the standing vehicle, at 3 to 5 km/h."""
    side, speed_kmh, from_m = float(rng.choice([-1, 1])), rng.uniform(3, 5), body.half_m + 2.5
    walk = {"y_m": side * from_m, "heading_deg": -90 * side, "speed_kmh": speed_kmh}
    return {
        "duration_s": (from_m + body.half_m + 1) / speed_kmh * 3.6,
        "drive": {"speed_kmh": 0},
        "people": [_anyone(rng) | walk | {"x_m": rng.uniform(0.8, 3.7)}],
    }


def _moving_off(body: Footprint, rng: Rng) -> Table:
    """Someone comes into the close zone and stops there. Then the vehicle moves off."""
    side, to_m, person = (
        float(rng.choice([-1, 1])),
        rng.uniform(-1, 1) * body.half_m * 0.8,
        _anyone(rng),
    )
    walk = {"y_m": to_m + side * 3.5, "heading_deg": -90 * side, "speed_kmh": 5.0}
    stop = {"moves": [{"at_s": 2.06, "speed_kmh": 0}], "x_m": rng.uniform(0.8, 3.7)}
    return {
        "duration_s": 6.0,
        "drive": {"speed_kmh": 10, "move_off_at_s": 5.0},
        "people": [person | walk | stop],
    }


def _turning_across(body: Footprint, rng: Rng) -> Table:
    """R151: the vehicle turns across a cyclist who rides 1.25 to 4.25 m from its flank."""
    speed_kmh, aside_m = float(rng.choice([10, 10, 20])), body.half_m + rng.uniform(1.25, 4.25)
    radius_m = rng.uniform(7, 12) if speed_kmh == 10 else rng.uniform(15, 25)
    return {
        "duration_s": 14.0,
        "street": {"right_kerb_m": -aside_m - 1},
        "drive": {
            "speed_kmh": speed_kmh,
            "turn": {"after_m": speed_kmh / 3.6 * 5, "radius_m": -radius_m},
        },
        "people": [_rider(rng, x_m=0, y_m=-aside_m, speed_kmh=rng.uniform(10, 20))],
    }


def _meeting_the_turn(scenario: Scenario, rng: Rng) -> Scenario:
    """Starts the cyclist so that they meet the flank, up to 6 m behind its front corner."""
    world, (rider,), vehicle = play(scenario), scenario.people, scenario.vehicle
    behind_m = rng.uniform(0, min(6, vehicle.axle_m))
    struck_m = world.bumper_m + np.array([-behind_m, -vehicle.width_m / 2, 0]) @ world.body_axes
    frame = int(np.argmax(struck_m[:, 1] <= rider.y_m + 0.25))
    t_s = float(world.t_s[frame])
    rider = replace(rider, x_m=float(struck_m[frame, 0]) - rider.speed_kmh / 3.6 * t_s)
    return replace(scenario, people=(rider,), duration_s=t_s + 0.4)


def _turning(body: Footprint, rng: Rng) -> Table:
    turn = {"after_m": 5.0, "radius_m": -rng.uniform(8, 12)}
    street = {"right_kerb_m": -body.half_m - rng.uniform(1, 2)}
    return {"duration_s": 8.0, "street": street, "drive": {"speed_kmh": 10, "turn": turn}}


def _clear_of_the_turn(scenario: Scenario, rng: Rng) -> Scenario:
    """Someone waits on the corner, and the vehicle passes them by 1.2 to 2.5 m."""
    mouth_m = side_street_m(scenario)
    assert mouth_m is not None
    x_m, gap_m = mouth_m[0] - rng.uniform(0.3, 2), rng.uniform(1.2, 2.5)
    places_m = scenario.street.right_kerb_m - np.arange(0.5, 8, 0.2)
    heading_deg = rng.uniform(-180, 180)
    people = tuple(Actor(x_m, y_m, heading_deg) for y_m in places_m.tolist())
    gaps_m = play(replace(scenario, people=people)).gaps_m.min(axis=0)
    return replace(scenario, people=(people[np.argmax(gaps_m >= gap_m)],))


def _reversing(body: Footprint, rng: Rng) -> Table:
    """At 5 km/h, toward a child who stands behind the vehicle or walks in there."""
    child = {"x_m": -body.length_m - 5 / 3.6 * 4.5, "stature_m": rng.uniform(1.0, 1.3)}
    y_m, side = rng.uniform(-0.8, 0.8) * body.half_m, float(rng.choice([-1, 1]))
    stands = {"y_m": y_m, "heading_deg": rng.uniform(-180, 180)}
    walks = {"y_m": y_m + side * 4.5 * 3 / 3.6, "heading_deg": -90 * side, "speed_kmh": 3.0}
    return {
        "duration_s": 4.7,
        "street": {"right_kerb_m": -6.0},
        "drive": {"speed_kmh": 5, "reverse": True},
        "people": [child | (stands if rng.random() < 0.5 else walks)],
    }


def _passing(rng: Rng, kerb_m: float) -> tuple[Table, float]:
    """A straight drive, and its length in metres."""
    speed_kmh = rng.uniform(8, 30)
    table = {
        "duration_s": 6.0,
        "street": {"right_kerb_m": kerb_m},
        "drive": {"speed_kmh": speed_kmh},
    }
    return table, speed_kmh / 3.6 * 6


def _pavement(body: Footprint, rng: Rng) -> Table:
    """Three people stand or walk on the pavement, half a metre or more behind the kerb."""
    kerb_m = -body.half_m - rng.uniform(0.7, 1.5)
    (table, driven_m), people = _passing(rng, kerb_m), []
    for share in rng.uniform(0.2, 0.7, 3).tolist():
        way = int(rng.integers(-1, 2))
        gait = {
            "heading_deg": 90 - 90 * way if way else rng.uniform(-180, 180),
            "speed_kmh": 4.5 * abs(way),
        }
        place = {"x_m": share * (driven_m - way * 7.5), "y_m": kerb_m - rng.uniform(0.5, 3)}
        people.append({"stature_m": rng.uniform(1.55, 1.9)} | gait | place)
    return table | {"people": people}


def _posts(body: Footprint, rng: Rng) -> Table:
    """A row of cones on the road, and bollards and signs on the kerb."""
    aside_m = body.half_m + rng.uniform(0.5, 1.5)
    table, driven_m = _passing(rng, -aside_m - 1)
    cones = [{"x_m": float(x_m), "y_m": -aside_m} for x_m in np.arange(3, driven_m, 5)]
    others = [
        {"x_m": x_m, "y_m": -aside_m - 1.3, "kind": kind}
        for kind in ("bollard", "sign")
        for x_m in rng.uniform(0, driven_m, 3).tolist()
    ]
    return table | {"posts": cones + others}


def _parked(body: Footprint, rng: Rng) -> Table:
    y_m = -body.half_m - rng.uniform(0.6, 1.5) - 0.9
    table, driven_m = _passing(rng, y_m - 1)
    places_m = np.arange(2, driven_m + 6, 6).tolist()
    return table | {
        "parked": [{"x_m": x_m, "y_m": y_m, "height_m": rng.uniform(1.4, 2)} for x_m in places_m]
    }


def _overtaking(body: Footprint, rng: Rng) -> Table:
    """A cyclist passes the slow vehicle, or is passed by it, and so changes cameras."""
    y_m, is_faster = -body.half_m - rng.uniform(1.2, 3), rng.random() < 0.5
    speeds_kmh = (5.0, 15.0) if is_faster else (20.0, 10.0)
    return {
        "duration_s": 6.0,
        "street": {"right_kerb_m": y_m - 1},
        "drive": {"speed_kmh": speeds_kmh[0]},
        "people": [
            _rider(
                rng,
                x_m=math.copysign(9, speeds_kmh[0] - speeds_kmh[1]),
                y_m=y_m,
                speed_kmh=speeds_kmh[1],
            )
        ],
    }


def _walking_round(body: Footprint, rng: Rng) -> Table:
    """Someone walks up the flank of the standing vehicle, and crosses before it."""
    y_m, to_m = -body.half_m - rng.uniform(0.8, 2), rng.uniform(1, 3)
    cross = {"at_s": (to_m + 3.6) / 5 * 3.6, "heading_deg": 90, "speed_kmh": 5}
    walk = {"x_m": -4.0, "y_m": y_m, "speed_kmh": 5, "moves": [cross]}
    return {
        "duration_s": 7.5,
        "street": {"right_kerb_m": y_m - 1},
        "drive": {"speed_kmh": 0},
        "people": [{"stature_m": rng.uniform(1.55, 1.9)} | walk],
    }


CROSSING_CLOSE = ZoneCase("crossing close before the standing vehicle", _crossing_close)
MOVING_OFF = ZoneCase("moving off at someone", _moving_off)
TURNING_ACROSS = ZoneCase(
    "turning across a cyclist", _turning_across, ("right",), _meeting_the_turn
)
TURNING_CLEAR = ZoneCase("turning past a pavement", _turning, ("right",), _clear_of_the_turn)
REVERSING = ZoneCase("reversing toward a child", _reversing, ("rear",))
HARMLESS = (
    ZoneCase("passing a pavement", _pavement, ("right",)),
    ZoneCase("passing cones and posts", _posts, ("right",)),
    ZoneCase("passing parked cars", _parked, ("right",)),
)
HANDOVERS = (
    ZoneCase("a cyclist passes or is passed", _overtaking, ("right",)),
    ZoneCase("someone walks round the corner", _walking_round, ("right",)),
)
CASES = (
    CROSSING_CLOSE,
    MOVING_OFF,
    TURNING_ACROSS,
    TURNING_CLEAR,
    REVERSING,
    *HARMLESS,
    *HANDOVERS,
)
