"""Training rows: the world's own features, from labelled clips replayed through it."""

from dataclasses import dataclass, replace

import numpy as np

from pedcue.records import Flags, Floats
from pedcue.settings import Settings
from pedcue.world import Models, World
from pedcue_trainer.crossing.replay import clip_detections, tracked
from pedcue_trainer.data.jaad import FPS, JaadClip, Person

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
        weight = [_weights(each, len(soon)) for each, soon in zip(clip.people, truth, strict=True)]
        for way in ways:
            if (detections := clip_detections(clip, rng)) is None:
                break
            if way == "unread":
                detections = detections.unread()
            if way != "whole":
                length = _PIECE_FRAMES * (1 if way == "pieces" else 3)
                piece = (detections.frames + rng.integers(length)) // length
                detections = replace(detections, ids=detections.ids + piece * len(truth))
            world = World(Settings(), models)
            for measured in detections.drive(clip.size_px, _STRIDE):
                if world.step(measured).message.pedestrians:
                    ids, seen, features = tracked(world)
                    who = ids[seen] % len(truth)
                    rows += [*features[seen]]
                    labels += [truth[each][measured.frame] for each in who]
                    weights += [weight[each][measured.frame] for each in who]
    return Samples(np.array(rows), np.array(labels), np.array(weights))


def _crossing_soon(person: Person, frame_count: int) -> Flags:
    """For each frame of the clip, whether they are crossing or will be within AHEAD_S."""
    soon = np.zeros(max(frame_count, person.frames.max(initial=0) + 1), dtype=bool)
    if person.is_crosser:
        for frame in person.frames[person.crossing == 1]:
            soon[max(frame - round(AHEAD_S * FPS), 0) : frame + 1] = True
    return soon


def _weights(person: Person, frame_count: int) -> Floats:
    """For each frame. People near and in view weigh more, and so does the start of a crossing."""
    weights = np.full(frame_count, 0.5)
    weights[person.frames[person.counted]] = 1.0
    if person.is_crosser and person.counted.any():
        weights *= np.where(np.arange(frame_count) <= person.due_frame, 1.4, 0.7)
    return weights
