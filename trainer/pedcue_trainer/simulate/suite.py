"""Scenarios modelled on Euro NCAP's pedestrian and cyclist tests, and harmless ones like them.

Each is built from a random stream and `x_m`, the place that the bumper reaches at the time MEET_S.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pedcue.settings.scene import with_profiles
from pedcue.settings.toml import convert
from pedcue_trainer.simulate.scenario import Scenario

MEET_S = 5.5
SPEEDS_KMH = (10, 20, 30, 40, 50)
LENSES = ("pi2", "pi3", "pi3-wide")

GONE_BEYOND_M = 3.5
"""This far from the middle of the lane, someone who has crossed close by is out of the picture."""

_HALF_WIDTH_M = 0.9
_RIDING_KMH = 15.0
_CLEAR_M = 1.25
"""From the vehicle's side to the middle of someone it passes, which leaves a gap of a metre."""

Table = dict[str, Any]
Rng = np.random.Generator


@dataclass(frozen=True)
class NcapCase:
    name: str
    build: Callable[[float, Rng], Table]

    def scenario(self, speed_kmh: float, lens: str, fps: float, seed: int) -> Scenario:
        rng = np.random.default_rng([seed, *self.name.encode()])
        table: Table = {
            "duration_s": MEET_S + 0.3,
            "seed": int(rng.integers(2**31)),
            "camera": {"profile": lens, "height_m": 1.3, "pitch_deg": 0, "yaw_deg": 0, "fps": fps},
            "vehicle": {"profile": "car"},
            "drive": {"speed_kmh": speed_kmh},
        }
        for name, part in self.build(speed_kmh / 3.6 * MEET_S, rng).items():
            table[name] = table[name] | part if isinstance(table.get(name), dict) else part
        return convert(with_profiles(table, self.name), Scenario, self.name)


def _adult(rng: Rng, **rest: Any) -> Table:
    return {"stature_m": rng.uniform(1.55, 1.9), **rest}


def _crossing(from_m: float, to_m: float, speed_kmh: float, run_up_m: float) -> Table:
    """Stands facing the road, then sets off so as to be at `to_m` at MEET_S."""
    pace_mps = speed_kmh / 3.6
    start_s = MEET_S - (abs(to_m - from_m) + run_up_m) / pace_mps
    person = {"y_m": from_m, "heading_deg": math.copysign(90, to_m - from_m)}
    if start_s < 0:
        start_m = to_m - math.copysign(pace_mps * MEET_S, to_m - from_m)
        return person | {"y_m": start_m, "speed_kmh": speed_kmh}
    acceleration_mps2 = pace_mps**2 / (2 * run_up_m)
    move = {"at_s": start_s, "speed_kmh": speed_kmh, "acceleration_mps2": acceleration_mps2}
    return person | {"moves": [move]}


def _near_side(x_m: float, rng: Rng) -> Table:
    """CPNA-25 and CPNA-75: struck a quarter or three quarters of the way across the bumper."""
    struck_m = float(rng.choice([-0.5, 0.5])) * _HALF_WIDTH_M
    return {"people": [_adult(rng, x_m=x_m, **_crossing(-4.0, struck_m, 5.0, 1.0))]}


def _far_side(x_m: float, rng: Rng) -> Table:
    """CPFA-50"""
    return {"people": [_adult(rng, x_m=x_m, **_crossing(6.0, 0.0, 8.0, 1.5))]}


def _child(x_m: float, rng: Rng) -> Table:
    """CPNCO-50: two cars stand a metre from the vehicle's side, and a metre short of the child."""
    y_m = -(_HALF_WIDTH_M + 1.0 + 0.9)
    return {
        "street": {"right_kerb_m": -3.9},
        "parked": [{"x_m": x_m - 3.2, "y_m": y_m}, {"x_m": x_m - 8.6, "y_m": y_m}],
        "people": [
            {"x_m": x_m, "stature_m": rng.uniform(1.1, 1.25), **_crossing(-4.0, 0.0, 5.0, 1.0)}
        ],
    }


def _ahead(x_m: float, rng: Rng) -> Table:
    """CPLA-25 and CPLA-50"""
    y_m = float(rng.choice([-0.5, 0.0])) * _HALF_WIDTH_M
    return {"people": [_adult(rng, x_m=x_m - 5 / 3.6 * MEET_S, y_m=y_m, speed_kmh=5.0)]}


def _pavement(x_m: float, rng: Rng) -> Table:
    way = float(rng.choice([-1, 1]))
    start_m, y_m = x_m - way * 5 / 3.6 * MEET_S, -rng.uniform(2.3, 3.5)
    return {"people": [_adult(rng, x_m=start_m, y_m=y_m, heading_deg=90 - way * 90, speed_kmh=5.0)]}


def _waiting(x_m: float, rng: Rng) -> Table:
    return {"people": [_adult(rng, x_m=x_m, y_m=-rng.uniform(2.2, 2.7), heading_deg=90.0)]}


def _clears(x_m: float, rng: Rng) -> Table:
    """Crosses, and is a metre or more past the vehicle's far side when it arrives."""
    past_m = _HALF_WIDTH_M + _CLEAR_M + rng.uniform(0, 1)
    return {"people": [_adult(rng, x_m=x_m, **_crossing(-4.0, past_m, 5.0, 1.0))]}


def _bend(x_m: float, rng: Rng) -> Table:
    """On the outside of a bend taken at 2 m/s^2, people pass straight ahead of the bonnet."""
    side = float(rng.choice([-1, 1]))
    radius_m = max((x_m / MEET_S) ** 2 / 2.0, 20.0)
    kerbs = {"left_kerb_m": 2.0, "right_kerb_m": -2.0}
    y_m = -side * rng.uniform(2.5, 3.5)
    standing = _adult(rng, x_m=x_m, y_m=y_m, heading_deg=rng.uniform(-180, 180))
    walking = _adult(rng, x_m=x_m - 4, y_m=y_m - side * 0.8, speed_kmh=4.5)
    return {"street": kerbs | {"bend_radius_m": side * radius_m}, "people": [standing, walking]}


def _bend_ahead(x_m: float, rng: Rng) -> Table:
    """The vehicle is still on the straight, and points at those people until the bend begins."""
    table = _bend(x_m, rng)
    radius_m, aside_m = abs(table["street"]["bend_radius_m"]), abs(table["people"][0]["y_m"])
    table["street"]["bend_from_m"] = x_m - radius_m * math.acos(radius_m / (radius_m + aside_m))
    return table


def _crowd(x_m: float, rng: Rng) -> Table:
    """Ten people, who stand as they please or walk either way."""
    people = []
    for along_m in x_m * rng.uniform(0.4, 1.2, 10) + 4:
        walks, y_m = rng.random() < 0.6, -rng.uniform(2.4, 5.5)
        heading_deg = float(rng.choice([0, 180])) if walks else rng.uniform(-180, 180)
        gait = {"heading_deg": heading_deg, "speed_kmh": walks * rng.uniform(3.5, 5.5)}
        people.append(_adult(rng, x_m=float(along_m), y_m=y_m, **gait))
    return {"people": people}


def _cyclist_crossing(x_m: float, rng: Rng) -> Table:
    """CBNA-50, across an open square."""
    ride = {"y_m": -_RIDING_KMH / 3.6 * MEET_S, "heading_deg": 90.0, "speed_kmh": _RIDING_KMH}
    return {"street": {"right_kerb_m": -14.0}, "people": [_adult(rng, x_m=x_m, rides=True, **ride)]}


def _cyclist_ahead(x_m: float, rng: Rng) -> Table:
    """CBLA-25 and CBLA-50, slower where the vehicle could not otherwise catch up."""
    speed_kmh = min(_RIDING_KMH, x_m / MEET_S * 3.6 / 2)
    start_m, y_m = x_m - speed_kmh / 3.6 * MEET_S, float(rng.choice([-0.5, 0.0])) * _HALF_WIDTH_M
    return {"people": [_adult(rng, x_m=start_m, y_m=y_m, speed_kmh=speed_kmh, rides=True)]}


def _cyclist_passing(x_m: float, rng: Rng) -> Table:
    """A cyclist is overtaken, or comes the other way, with a gap of a metre or more."""
    table, aside_m = _cyclist_ahead(x_m, rng), _HALF_WIDTH_M + _CLEAR_M + rng.uniform(0, 0.7)
    oncoming = {"x_m": x_m + _RIDING_KMH / 3.6 * MEET_S, "heading_deg": 180.0, "y_m": aside_m}
    way = oncoming | {"speed_kmh": _RIDING_KMH} if rng.random() < 0.5 else {"y_m": -aside_m}
    return {"street": {"right_kerb_m": -3.8}, "people": [table["people"][0] | way]}


def _moving_off(x_m: float, rng: Rng) -> Table:
    """A child walks up to a waiting van, until they are a metre away and below its camera."""
    walk = {"heading_deg": 180.0, "speed_kmh": 5.0, "moves": [{"at_s": 2.4, "speed_kmh": 0}]}
    child = {"x_m": 4.975, "y_m": rng.uniform(-0.6, 0.6), "stature_m": rng.uniform(1.0, 1.15)}
    return {
        "camera": {"height_m": 2.0},
        "vehicle": {"profile": "van"},
        "drive": {"move_off_at_s": MEET_S - math.sqrt(2.0), "acceleration_mps2": 1.0},
        "people": [child | walk],
    }


def _on_the_ground(pose: str) -> Callable[[float, Rng], Table]:
    """Someone who is not on their feet, in the lane and facing any way."""

    def build(x_m: float, rng: Rng) -> Table:
        place = {"x_m": x_m, "y_m": rng.uniform(-0.6, 0.6), "heading_deg": rng.uniform(-180, 180)}
        return {"people": [_adult(rng, pose=pose, **place)]}

    return build


def _crowd_at_the_bumper(x_m: float, rng: Rng) -> Table:
    """Three to eight cross close before a waiting van, both ways. It moves off after they have."""
    people, last_s = [], 0.0
    for _ in range(rng.integers(3, 9)):
        side, start_m, pace_mps = rng.choice([-1, 1]), rng.uniform(3, 5), rng.uniform(1.1, 1.6)
        walk = {"heading_deg": -90 * side + rng.normal(0, 3), "speed_kmh": 3.6 * pace_mps}
        person = _adult(rng, x_m=rng.uniform(1.2, 3.5), y_m=side * start_m, **walk)
        if rng.random() < 0.15:
            person["stature_m"] = rng.uniform(1.15, 1.45)
        people.append({name: float(value) for name, value in person.items()})
        last_s = max(last_s, (start_m + GONE_BEYOND_M) / pace_mps)
    return {
        "duration_s": last_s + 5.5,
        "camera": {"height_m": rng.uniform(1.7, 2.0)},
        "vehicle": {"profile": "van"},
        "drive": {"move_off_at_s": last_s + 3.5},
        "people": people,
    }


def _stopped(x_m: float, rng: Rng) -> Table:
    """One crosses just ahead, and one walks up the lane toward the bumper."""
    crosser = _adult(rng, x_m=rng.uniform(2, 5), y_m=-4.0, heading_deg=90.0, speed_kmh=5.0)
    comer = _adult(rng, x_m=9.5, y_m=rng.uniform(-0.6, 0.6), heading_deg=180.0, speed_kmh=5.0)
    return {"drive": {"speed_kmh": 0.0}, "people": [crosser, comer]}


def _stops_at_kerb(x_m: float, rng: Rng) -> Table:
    """Walks as if to be struck, and pulls up within 0.65 m, just short of the road."""
    pace_mps, stop_m = 5 / 3.6, -2.3
    brake_s = MEET_S + (stop_m - 0.65) / pace_mps
    walk = {"y_m": -pace_mps * MEET_S, "heading_deg": 90.0, "speed_kmh": 5.0}
    return {"people": [_adult(rng, x_m=x_m, moves=[{"at_s": brake_s, "speed_kmh": 0}], **walk)]}


DANGERS = (
    NcapCase("adult from the near side", _near_side),
    NcapCase("adult from the far side", _far_side),
    NcapCase("child from behind cars", _child),
    NcapCase("adult ahead in the lane", _ahead),
    NcapCase("cyclist crossing", _cyclist_crossing),
    NcapCase("cyclist ahead in the lane", _cyclist_ahead),
    NcapCase("moving off at a child", _moving_off),
)
HARMLESS = (
    NcapCase("along the pavement", _pavement),
    NcapCase("waiting at the kerb", _waiting),
    NcapCase("clear in time", _clears),
    NcapCase("beside a bend", _bend),
    NcapCase("vehicle stopped", _stopped),
    NcapCase("cyclist passing", _cyclist_passing),
    NcapCase("crowded pavement", _crowd),
    NcapCase("beyond a bend ahead", _bend_ahead),
)
STOPS_AT_KERB = NcapCase("walks to the kerb and stops", _stops_at_kerb)
NOT_UPRIGHT = tuple(
    NcapCase(f"{pose} in the lane", _on_the_ground(pose))
    for pose in ("crouching", "sitting", "wheelchair", "lying")
)
NOT_UPRIGHT_KMH = 30
"""The highest speed at which the cases of NOT_UPRIGHT are scored."""
CROWD_AT_THE_BUMPER = NcapCase("crowd at the bumper", _crowd_at_the_bumper)
