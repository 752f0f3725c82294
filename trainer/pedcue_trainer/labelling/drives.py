"""Follows the people in a drive, and labels a few crops of each."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pedcue.forest import Forest
from pedcue.geometry.boxes import iou
from pedcue.measurements import LEAST_PRESENCE, START_SCORE, Detection
from pedcue.messages import Orientation, Pedestrian
from pedcue.perception.orientation import complete_boxes, find_heads
from pedcue.records import Boxes, Frame, Image

MIN_HEIGHT_PX = 60
MAX_CROPS_A_PERSON = 30
# Walking direction takes this long to show, so a new track is not labelled before.
SETTLING_S = 0.5
_SAME_IOU = 0.6


class LabelledPerson(NamedTuple):
    """One person in one frame: a picture around them, and the boxes and views in it."""

    track: int
    image: Image
    parts: dict[str, tuple[Orientation, Boxes]]
    is_person: float


class Labeller:
    """A label is what the pipeline says: the forests' readings, joined with the way they walk."""

    def __init__(self, finder: Forest, every_s: float) -> None:
        self._finder, self._every_s = finder, every_s
        self._people: list[Pedestrian] = []
        self._first_seen_s: dict[int, float] = {}
        self._taken: Counter[int] = Counter()
        self._due_s = -np.inf

    @property
    def in_view(self) -> list[int]:
        return [person.id for person in self._people]

    def step(
        self, frame: Frame, found: list[Detection], people: list[Pedestrian]
    ) -> Iterator[LabelledPerson]:
        self._people = people
        for each in people:
            self._first_seen_s.setdefault(each.id, frame.t_s)
        if frame.t_s < self._due_s:
            return
        for detection in filter(_is_clear, found):
            person = self._person_at(detection)
            if not (person and person.body and self._is_wanted(person, frame.t_s)):
                continue
            self._taken[person.id] += 1
            self._due_s = frame.t_s + self._every_s
            (body,) = complete_boxes(np.array([detection.box], np.float32), frame.size_px[1])
            image, corner = _around(frame.image, body)
            parts = {"body": (person.body, body - corner)}
            if detection.head and person.head:
                head = find_heads(self._finder, frame.image, body[None])[0]
                parts["head"] = person.head, head - corner
            presence = 1.0 if detection.presence is None else detection.presence
            yield LabelledPerson(person.id, image, parts, presence * person.score)

    def _is_wanted(self, person: Pedestrian, t_s: float) -> bool:
        is_settled = t_s - self._first_seen_s[person.id] >= SETTLING_S
        return is_settled and self._taken[person.id] < MAX_CROPS_A_PERSON

    def _person_at(self, found: Detection) -> Pedestrian | None:
        if not self._people:
            return None
        overlaps = iou(np.array([found.box]), np.array([p.box for p in self._people], float))[0]
        return self._people[overlaps.argmax()] if overlaps.max() >= _SAME_IOU else None


def _is_clear(found: Detection) -> bool:
    _, top, _, bottom = found.box
    doubted = found.presence is not None and found.presence < LEAST_PRESENCE
    is_strong = found.score >= START_SCORE and bottom - top >= MIN_HEIGHT_PX
    return bool(found.body) and is_strong and not doubted


def _around(image: Image, box: Boxes) -> tuple[Image, Boxes]:
    """Enough of the surroundings for augmentation to shift and turn the crop."""
    height_px, middle = box[3] - box[1], (box[0] + box[2]) / 2
    region = np.array([middle, box[1], middle, box[3]]) + height_px * np.array(
        [-0.45, -0.25, 0.45, 0.25]
    )
    left, top, right, bottom = np.maximum(region, 0).astype(int)
    return image[top:bottom, left:right].copy(), np.array([left, top, left, top], np.float32)
