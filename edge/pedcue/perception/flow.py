"""The camera's own motion between two detection cycles, from corners of the static scene."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pedcue.geometry.lens import Lens
from pedcue.measurements import Flow
from pedcue.perception._native import BONNET_FROM, FOCUS_SD, MOST_CORNERS, fit_egomotion
from pedcue.perception.corners import CLEAR_STRENGTH, Pyramid, find_corners, follow, pyramid
from pedcue.perception.road import road_at
from pedcue.records import Boxes, Detections, Flags, Floats, Frame

_WIDTH_PX = 384
_MAX_SPAN_S = 0.5
_NOISE_PX = 0.12
_ROAD_STRENGTH = 0.2
_MOVING_SCORE = 0.3
_ASIDE, _ABOVE, _BELOW = 0.9, 0.4, 0.35
# If so few of the corners above the horizon are found again, the footage has a cut.
_CUT_BELOW, _CUT_CORNERS = 0.2, 25


class _Egomotion(NamedTuple):
    """In slopes (see Lens) and camera heights."""

    rotation: tuple[float, float, float]
    """Left, down and roll."""
    turn_sd: float
    focus: tuple[float, float]
    focus_sd: tuple[float, float]
    advance: float
    advance_sd: float


class _Picture(NamedTuple):
    t_s: float
    levels: Pyramid
    choose: Callable[[], tuple[Floats, Flags]]
    """Cached, so that it can be called ahead of need."""


class FlowMeter:
    def __init__(self) -> None:
        self._last: _Picture | None = None

    @property
    def grey(self) -> Floats:
        """The last picture that was measured, at half the width that corners are followed at."""
        assert self._last is not None
        return self._last.levels[1]

    def catch_up(self) -> None:
        if self._last:
            self._last.choose()

    def measure(
        self, frame: Frame, lens: Lens, found: Detections, road: Floats
    ) -> tuple[Flow | None, bool]:
        """The motion since the last call, if the pictures tell; and whether the scene was cut."""
        levels = pyramid(frame.image if frame.small is None else frame.small, _WIDTH_PX)
        people = found.boxes[found.scores >= _MOVING_SCORE]
        choose = cache(partial(_choose, levels, lens, people, road))
        last, self._last = self._last, _Picture(frame.t_s, levels, choose)
        if last is None:
            return None, False
        before_s, before, (start, on_road) = last.t_s, last.levels, last.choose()
        if before[0].shape != levels[0].shape:
            return None, True
        end, kept = follow(before, levels, start)
        places = lens.directions(np.array([start, end]) * lens.size_px)
        above = kept[places[0, :, 1] < 0]
        if len(above) >= _CUT_CORNERS and np.count_nonzero(above) < _CUT_BELOW * len(above):
            return None, True
        if not 1e-3 < (span_s := frame.t_s - before_s) <= _MAX_SPAN_S:
            return None, False
        noise = _NOISE_PX / _WIDTH_PX * lens.size_px[0] / lens.focal_px
        fit = fit_egomotion(places, kept, on_road, noise)
        return fit and _in_the_picture(_Egomotion(*fit), lens, span_s), False


def _choose(levels: Pyramid, lens: Lens, people: Boxes, road: Floats) -> tuple[Floats, Flags]:
    """The corners worth following, and which of them lie on the road."""
    corners, strength = find_corners(levels)
    at_px = corners * lens.size_px
    left, down = lens.directions(at_px).T
    on_road = (road_at(road, corners) > 0.5) & (down > BONNET_FROM)
    wanted = (np.abs(left) < _ASIDE) & (down > -_ABOVE) & (down < _BELOW)
    rows = np.flatnonzero(wanted & (strength > np.where(on_road, _ROAD_STRENGTH, CLEAR_STRENGTH)))
    if len(people):
        (x, y), (left, top, right, bottom) = at_px[rows].T, people.T[:, :, None]
        rows = rows[~((x > left) & (x < right) & (y > top) & (y < bottom)).any(axis=0)]
    if len(rows) > MOST_CORNERS:
        rows = rows[np.arange(MOST_CORNERS) * len(rows) // MOST_CORNERS]
    return corners[rows], on_road[rows]


def _in_the_picture(fit: _Egomotion, lens: Lens, span_s: float) -> Flow | None:
    """In units that do not depend on the settings, so that a log replays under any."""
    focal = lens.focal_px / lens.size_px[0]

    def rounded(value: float) -> float:
        return round(float(value), 6) or 1e-6

    if not all(
        abs(each) < 20 for each in (*fit.rotation, fit.turn_sd, fit.advance, fit.advance_sd)
    ):
        return None
    focus = None
    if max(fit.focus_sd) < FOCUS_SD and fit.advance > fit.advance_sd:
        x, y = lens.pixels([1, *fit.focus]) / lens.size_px[0]
        focus = (round(float(x), 4), round(float(y), 4)) if abs(x) + abs(y) < 4 else None
    return Flow(
        span_s,
        (rounded(fit.rotation[0] * focal), rounded(-fit.rotation[1] * focal)),
        rounded(fit.turn_sd * focal),
        rounded(fit.advance / focal),
        rounded(fit.advance_sd / focal),
        focus,
        (rounded(fit.focus_sd[0] * focal), rounded(fit.focus_sd[1] * focal)),
    )
