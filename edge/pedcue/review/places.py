"""Places where more than one incident happened."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

from pedcue.review.reviewed import IncidentRow

SAME_PLACE_M = 50.0
_EARTH_RADIUS_M = 6_371_000

_Point = tuple[float, ...]


def with_places(
    entries: Sequence[IncidentRow],
) -> tuple[list[IncidentRow], list[list[IncidentRow]]]:
    """The entries with their places' numbers, and those places, the busiest first.

    A place lies around the first of its entries, so a street full of incidents is many places.
    """
    groups: list[list[int]] = []
    grid: defaultdict[tuple[int, ...], list[tuple[_Point, list[int]]]] = defaultdict(list)
    for row, position_deg in enumerate(entry.position_deg for entry in entries):
        if position_deg is None:
            continue
        point = _in_space_m(*position_deg)
        cell = tuple(math.floor(each / SAME_PLACE_M) for each in point)
        around = itertools.product(*((each - 1, each, each + 1) for each in cell))
        near = [(math.dist(point, at), group) for c in around for at, group in grid.get(c, ())]
        distance_m, group = min(near, default=(math.inf, []))
        if distance_m > SAME_PLACE_M:
            groups.append(group := [])
            grid[cell].append((point, group))
        group.append(row)
    repeated = sorted((group for group in groups if len(group) > 1), key=len, reverse=True)
    numbers = {row: number for number, group in enumerate(repeated, 1) for row in group}
    placed = [entry._replace(place=numbers.get(row)) for row, entry in enumerate(entries)]
    return placed, [[placed[row] for row in group] for group in repeated]


def _in_space_m(latitude_deg: float, longitude_deg: float) -> _Point:
    """From the earth's centre, where neither a pole nor the date line is a special case."""
    latitude, longitude = math.radians(latitude_deg), math.radians(longitude_deg)
    ring_m = _EARTH_RADIUS_M * math.cos(latitude)
    return (
        ring_m * math.cos(longitude),
        ring_m * math.sin(longitude),
        _EARTH_RADIUS_M * math.sin(latitude),
    )
