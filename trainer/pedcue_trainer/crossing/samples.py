"""Training rows: the world's own features, from labelled clips replayed through it."""

from dataclasses import dataclass, replace

import numpy as np

from pedcue.records import Flags, Floats
from pedcue.settings import Settings
from pedcue.world import Models, World
from pedcue_trainer.crossing.replay import FPS, sight_clip, tracked
from pedcue_trainer.data.jaad import JaadClip, Person
from pedcue_trainer.evaluate.cues import due_frame, is_crosser

AHEAD_S = 2.0
_STRIDE = 3
_PIECE_FRAMES = 24


@dataclass(frozen=True)
class Samples:
    rows: Floats
    crossing: Flags
    weights: Floats


def collect(
    clips: list[JaadClip],
    models: Models,
    seed: int,
    ways: tuple[str, ...] = ("whole", "pieces", "unread"),
) -> Samples:
    """A clip can be played whole, cut into short tracks, or with head and body unread."""
    rng = np.random.default_rng(seed)
    rows, labels, weights = [], [], []
    for clip in clips:
        truth = [_crossing_soon(person, clip.frame_count) for person in clip.people]
        worth = [_worth(person, len(soon)) for person, soon in zip(clip.people, truth, strict=True)]
        for way in ways:
            if (sightings := sight_clip(clip, rng)) is None:
                break
            if way == "unread":
                sightings = sightings.unread()
            if way != "whole":
                length = _PIECE_FRAMES * (1 if way == "pieces" else 3)
                piece = (sightings.frames + rng.integers(length)) // length
                sightings = replace(sightings, ids=sightings.ids + piece * len(truth))
            world = World(Settings(), models)
            for measured in sightings.drive(clip.size_px, _STRIDE):
                if world.step(measured).message.pedestrians:
                    ids, seen, told = tracked(world)
                    who = ids[seen] % len(truth)
                    rows += [*told[seen]]
                    labels += [truth[each][measured.frame] for each in who]
                    weights += [worth[each][measured.frame] for each in who]
    return Samples(np.array(rows), np.array(labels), np.array(weights))


def _crossing_soon(person: Person, frame_count: int) -> Flags:
    """For each frame of the clip."""
    soon = np.zeros(max(frame_count, person.frames.max(initial=0) + 1), dtype=bool)
    if is_crosser(person):
        for frame in person.frames[person.crossing == 1]:
            soon[max(frame - round(AHEAD_S * FPS), 0) : frame + 1] = True
    return soon


def _worth(person: Person, frame_count: int) -> Floats:
    """The first moments of a crossing are few, and matter most; so do people near and in view."""
    worth = np.full(frame_count, 0.5)
    worth[person.frames[person.counted]] = 1.0
    if is_crosser(person) and person.counted.any():
        worth *= np.where(np.arange(frame_count) <= due_frame(person), 1.4, 0.7)
    return worth
