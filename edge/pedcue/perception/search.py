"""Where a detection cycle searches for people at full detail, and when it should hurry.

The whole pass gives at least a weak box, a hint, to everyone who is near. So full detail is needed
only around known people and hints, and where someone distant could reach the path in time.
"""

import math
from typing import NamedTuple

import numpy as np

from pedcue.geometry.boxes import iou
from pedcue.geometry.lens import Lens
from pedcue.geometry.panorama import is_straightened
from pedcue.measurements import START_SCORE
from pedcue.messages import Motion
from pedcue.perception.detector.band import Wanted
from pedcue.perception.detector.street import WholePass
from pedcue.records import Detections, Floats
from pedcue.settings import Camera, Settings

SWEEP_GAP_S = 0.75
"""The longest that any column of the picture goes unsearched."""

# People's heights, as shares of the frame's. The whole pass gives at least a weak box to 19 in 20
# of those who are taller than the first. Those taller than the second need no search at all.
_HINTED_HEIGHT_SHARE, _NEAR_HEIGHT_SHARE = 0.11, 0.3
_CHILD_M = 1.1
_RUNNING_MPS = 2.5
_HINT_SCORE = 0.2
_MEMORY_S = 0.45  # someone who was surely there may be hidden for a while
_SAME_PLACE_IOU = 0.25
_SUDDEN_GAP_S = 0.3  # a wiper or a passing lorry must not get a cycle in every frame


class Reach(NamedTuple):
    """The part of the picture in which someone could be warned of."""

    left_share: float = 0.0
    right_share: float = 1.0
    least_height_share: float = 0.0
    """That of a child who is as far ahead as a warning reaches."""
    camera_height_m: float | None = None
    """None where all of the band is to be searched in every cycle."""


def is_searched_in_strips(front: Camera) -> bool:
    """Other cameras are for what is close, and search all of the band in every cycle."""
    return front.looks_ahead and not is_straightened(front, is_front=True)


def reach_of(settings: Settings, motion: Motion, lens: Lens, camera_height_m: float) -> Reach:
    """Of the front camera."""
    if not is_searched_in_strips(settings.camera):
        return Reach()
    if motion.speed_mps is None:
        return Reach(camera_height_m=camera_height_m)
    camera, warn_s = settings.camera, max(settings.cues.warn_ttc_s, settings.cues.urgent_ttc_s)
    speed_mps = max(abs(motion.speed_mps), settings.cues.standstill_mps, 0.1)
    width_px, height_px = lens.size_px
    child_at_1_m = _CHILD_M * lens.focal_px / height_px
    # In slopes: half of the path, and the way that a runner covers for each metre that is driven.
    half_path_m = settings.vehicle.width_m / 2 + settings.cues.path_margin_m + abs(camera.left_m)
    aside = half_path_m * _HINTED_HEIGHT_SHARE / child_at_1_m + _RUNNING_MPS / speed_mps
    bend = math.radians(motion.yaw_rate_dps or 0) * warn_s / 2
    edges = [[1, aside + max(bend, 0), 0], [1, -aside + min(bend, 0), 0]]
    left, right = (lens.pixels(edges)[:, 0] / width_px).tolist()
    return Reach(
        left if left > 0 else 0.0,  # NaN is beyond what the lens shows
        right if right < 1 else 1.0,
        child_at_1_m / (max(camera.to_bumper_m, 0) + speed_mps * warn_s),
        camera_height_m,
    )


class Search:
    """Remembers what the last cycles found. Boxes are in the pixels of the networks' picture."""

    def __init__(self) -> None:
        self._swept_s = self._sudden_s = -math.inf
        self._size_px = 0, 0
        self._onsets: list[tuple[float, float]] = []
        self._found: list[tuple[float, Detections]] = []

    def note_onset(self, t_s: float, onset: tuple[float, float], reach: Reach) -> bool:
        """The next cycle will search there. True if it should come at once."""
        self._onsets.append(onset)
        is_in_reach = onset[1] > reach.left_share and onset[0] < reach.right_share
        if is_sudden := is_in_reach and not 0 <= t_s - self._sudden_s < _SUDDEN_GAP_S:
            self._sudden_s = t_s
        return is_sudden

    def wanted(
        self, t_s: float, whole: WholePass, reach: Reach, next_within_s: float | None
    ) -> Wanted | None:
        """None for all of the band. An extra cycle has no `next_within_s`, and searches no more
        than what called for it and those who are known."""
        spans, size_px, hints = [*self._onsets], whole.size_px, whole.people
        follows_on = self._found and 0 < t_s - self._found[-1][0] < _MEMORY_S
        if not follows_on or size_px != self._size_px or reach.camera_height_m is None:
            self._swept_s, self._size_px = t_s, size_px
            return None
        if next_within_s is not None and t_s + next_within_s - self._swept_s > SWEEP_GAP_S:
            spans, self._swept_s = [(0, 1)], t_s
        elif next_within_s is not None and reach.least_height_share < _HINTED_HEIGHT_SHARE:
            spans.append((reach.left_share, reach.right_share))
        *older, last = (each for _, each in self._found)
        hints = hints.where(hints.scores >= _HINT_SCORE)
        present, hidden = (
            each.where(each.heights_px < _NEAR_HEIGHT_SHARE * size_px[1])
            for each in (Detections.joined([hints, last]), Detections.joined(older))
        )
        spans_px = np.vstack([np.reshape(spans, (-1, 2)) * size_px[0], hidden.boxes[:, ::2]])
        return Wanted(spans_px, present, reach.camera_height_m)

    def has_newcomer(self, found: Detections, size_px: tuple[int, int], reach: Reach) -> bool:
        """Is there a strong box within reach, where there has lately been none?"""
        boxes, heights_px = found.boxes, found.heights_px
        matters = found.scores >= START_SCORE
        matters &= heights_px >= reach.least_height_share * size_px[1]
        # The nearer they are, the wider the path is in the picture.
        matters &= boxes[:, 2] + heights_px > reach.left_share * size_px[0]
        matters &= boxes[:, 0] - heights_px < reach.right_share * size_px[0]
        if not matters.any():
            return False
        known = Detections.joined([each for _, each in self._found])
        known = known.where(known.scores >= START_SCORE)
        overlaps = iou(_squares(found.where(matters)), _squares(known))
        return bool(overlaps.max(axis=1, initial=0).min() < _SAME_PLACE_IOU)

    def remember(self, t_s: float, found: Detections) -> None:
        self._onsets = []
        kept = [(at_s, each) for at_s, each in self._found if 0 < t_s - at_s < _MEMORY_S]
        if kept:
            at_s, last = kept[-1]
            kept[-1] = at_s, last.where(last.scores >= START_SCORE)
        self._found = [*kept, (t_s, found.where(found.scores >= _HINT_SCORE))]


def _squares(found: Detections) -> Floats:
    """People are thin, so two boxes of one person may not overlap when the vehicle turns."""
    left, top, right, bottom = found.boxes.T
    middle, half = (left + right) / 2, (bottom - top) / 2
    return np.column_stack([middle - half, top, middle + half, bottom])
