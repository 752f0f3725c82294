"""Follows the people in a drive, and labels a few crops of each."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from pedcue.boxes import iou
from pedcue.bundle import Bundle
from pedcue.measurements import LEAST_PRESENCE, START_SCORE, Measurements, Sighting
from pedcue.messages import Orientation, Pedestrian
from pedcue.perception.orientation import complete_boxes, find_heads
from pedcue.records import Boxes, Frame, Image
from pedcue.settings import Settings
from pedcue.world import World

if TYPE_CHECKING:
    from pedcue_trainer.labelling.teacher import Teacher

MIN_HEIGHT_PX = 60
MAX_CROPS_A_PERSON = 30
# Walking direction takes this long to show, so a new track is not labelled before.
SETTLING_S = 0.5
_SAME_IOU = 0.6


class Labelled(NamedTuple):
    """One person in one frame: a picture around them, and the boxes and views in it."""

    track: int
    image: Image
    parts: dict[str, tuple[Orientation, Boxes]]
    is_person: float


class Labeller:
    """The teacher corrects the body forest; the world adds time and walking direction."""

    def __init__(
        self, settings: Settings, bundle: Bundle, teacher: "Teacher | None", every_s: float
    ) -> None:
        self._world, self._finder = World(settings, bundle.world_models), bundle.finder
        self._teacher, self._every_s = teacher, every_s
        self._people: list[Pedestrian] = []
        self._first_seen_s: dict[int, float] = {}
        self._taken: Counter[int] = Counter()
        self._due_s = -np.inf

    @property
    def in_view(self) -> list[int]:
        return [person.id for person in self._people]

    def step(self, frame: Frame, measured: Measurements) -> Iterator[Labelled]:
        found = measured.look.people if measured.look else []
        chosen = [each for each in found if frame.t_s >= self._due_s and self._is_wanted(each)]
        boxes = np.array([each.box for each in chosen], np.float32).reshape(-1, 4)
        bodies = complete_boxes(boxes, frame.size_px[1])
        if chosen:
            self._due_s = frame.t_s + self._every_s
        if self._teacher and measured.look:
            taught = self._teacher.improve(
                np.array([each.body for each in chosen]), frame.image, bodies
            )
            by_box = dict(zip((each.box for each in chosen), taught.tolist(), strict=True))
            people = [replace(each, body=by_box.get(each.box)) for each in found]
            measured = replace(measured, look=replace(measured.look, people=people))
        self._people = self._world.step(measured).message.pedestrians
        for each in self._people:
            self._first_seen_s.setdefault(each.id, frame.t_s)

        for sighting, body in zip(chosen, bodies, strict=True):
            person = self._person_at(sighting)
            if not (person and person.body and self._is_settled(person, frame.t_s)):
                continue
            self._taken[person.id] += 1
            image, corner = _around(frame.image, body)
            parts = {"body": (person.body, body - corner)}
            if sighting.head and person.head:
                head = find_heads(self._finder, frame.image, body[None])[0]
                parts["head"] = person.head, head - corner
            presence = 1.0 if sighting.presence is None else sighting.presence
            yield Labelled(person.id, image, parts, presence * person.score)

    def _is_wanted(self, found: Sighting) -> bool:
        """The teacher is dear, so it is spared things, strays, and those who have crops enough."""
        _, top, _, bottom = found.box
        doubted = found.presence is not None and found.presence < LEAST_PRESENCE
        if not found.body or doubted or found.score < START_SCORE or bottom - top < MIN_HEIGHT_PX:
            return False
        person = self._person_at(found)
        return person is not None and self._taken[person.id] < MAX_CROPS_A_PERSON

    def _is_settled(self, person: Pedestrian, t_s: float) -> bool:
        return t_s - self._first_seen_s[person.id] >= SETTLING_S

    def _person_at(self, found: Sighting) -> Pedestrian | None:
        if not self._people:
            return None
        overlaps = iou(np.array([found.box]), np.array([p.box for p in self._people], float))[0]
        return self._people[overlaps.argmax()] if overlaps.max() >= _SAME_IOU else None


def _around(image: Image, box: Boxes) -> tuple[Image, Boxes]:
    """Enough of the surroundings for augmentation to shift and turn the crop."""
    height_px, middle = box[3] - box[1], (box[0] + box[2]) / 2
    region = np.array([middle, box[1], middle, box[3]]) + height_px * np.array(
        [-0.45, -0.25, 0.45, 0.25]
    )
    left, top, right, bottom = np.maximum(region, 0).astype(int)
    return image[top:bottom, left:right].copy(), np.array([left, top, left, top], np.float32)
