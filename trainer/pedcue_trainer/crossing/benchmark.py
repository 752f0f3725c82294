"""The benchmark of Kotseruba, Rasouli and Tsotsos (WACV 2021), on all of JAAD's pedestrians."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pedcue.records import Flags, Floats
from pedcue.settings import Settings
from pedcue.world import Models, World
from pedcue.world.risk.crossing_net import FEATURES, CrossingNet
from pedcue_trainer.crossing.replay import Sightings, sight, tracked
from pedcue_trainer.data.jaad import JaadClip, Person
from pedcue_trainer.evaluate.cues import is_crosser

SEEN_FRAMES = 16
_WINDOWS_AT_ONCE = 200
_FRAMES_TO_EVENT = range(30, 61, 3)


@dataclass(frozen=True)
class Predictions:
    """A row for each window of SEEN_FRAMES."""

    people: NDArray[np.str_]
    crosses: Flags
    probability: Floats
    walk_rule: Floats
    """The rule that the model has to beat: how near the path a steady walk leads in 2 s."""


def predict(
    clips: list[JaadClip], models: Models, oriented: bool = True, shaken: bool = False
) -> Predictions:
    """The benchmark gives the labelled boxes; `shaken` adds the detector's errors to them."""
    rng = np.random.default_rng(0)
    people: list[Person] = []
    windows: dict[tuple[int, int], list[Sightings]] = {}
    for clip in clips:
        for person in clip.people:
            event = _event_row(person)
            if person.is_group or event < SEEN_FRAMES + _FRAMES_TO_EVENT[-1]:
                continue
            whole = sight(person, 0, clip.size_px, rng)
            if not shaken:
                whole = replace(whole, boxes=person.boxes)
            for ahead in _FRAMES_TO_EVENT:
                window = whole[event - ahead - SEEN_FRAMES : event - ahead]
                frames, ids = np.arange(SEEN_FRAMES), np.full(SEEN_FRAMES, len(people))
                windows.setdefault(clip.size_px, []).append(replace(window, frames=frames, ids=ids))
                people.append(person)

    probability, walk_rule = np.zeros((2, len(people)))
    for size_px, parts in windows.items():
        for first in range(0, len(parts), _WINDOWS_AT_ONCE):
            # Windows start together in one world, so that none can learn from an earlier one.
            sightings = Sightings.join(parts[first : first + _WINDOWS_AT_ONCE])
            world = World(Settings(), models)
            for measured in (sightings if oriented else sightings.unread()).drive(size_px):
                world.step(measured)
            known, _, rows = tracked(world)
            told = dict(zip(FEATURES, rows.T, strict=True))
            probability[known] = CrossingNet(models.crossing).predict(rows)
            walk_rule[known] = 2 * np.maximum(told["inward_mps"], 0) - told["offset_m"]
    return Predictions(
        people=np.array([person.name for person in people]),
        crosses=np.array([is_crosser(person) for person in people]),
        probability=probability,
        walk_rule=walk_rule,
    )


def _event_row(person: Person) -> int:
    """How many rows of the track lead up to the crossing point, or nearly to the track's end."""
    point = int(person.attributes.get("crossing_point", -1))
    return len(person.frames) - 2 if point < 0 else int(np.sum(person.frames <= point))
