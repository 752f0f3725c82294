"""Scores reported boxes against labelled people: AP, recall and precision."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pedcue.bundle import Bundle
from pedcue.geometry.boxes import areas, intersections, iou
from pedcue.messages import Status
from pedcue.pipeline import Pipeline
from pedcue.records import Boxes, Flags, Floats, Frame
from pedcue_trainer.data import jaad, kitti
from pedcue_trainer.data.stills import Still
from pedcue_trainer.evaluate.intervals import Estimate, bootstrap

# A row is a labelled person in one frame, found or missed, or else a false box.
OUTCOME = np.dtype(
    [
        ("who", "U48"),  # the person, or the track of a false box
        ("labelled", np.bool_),
        ("counted", np.bool_),
        ("reported", np.bool_),
        ("score", np.float32),
        ("height_share", np.float32),
    ]
)
Outcomes = NDArray[np.void]

_STILL_FRAMES, _STILL_FPS = 5, 10
_HEIGHT_EDGES_AT_1080P = (0, 40, 50, 60, 76, 100, 150, 300, 1080)


class GroupRecall(NamedTuple):
    recall: Estimate
    boxes: int
    people: int


class BoxCounts(NamedTuple):
    found: int
    counted: int
    false: int


@dataclass(frozen=True)
class Truth:
    """The labels of one clip, a row for each person in each frame."""

    name: str
    frames: NDArray[np.int64]
    boxes: Boxes
    people: NDArray[np.str_]
    in_full_view: Flags
    match_iou: float = 0.5
    first_frame: int = 0
    """The first that is scored. Earlier frames only let the tracker settle."""


def jaad_truth(clip: jaad.JaadClip) -> Truth:
    people, rows = clip.people, [len(person.frames) for person in clip.people]
    return Truth(
        name=clip.name,
        frames=np.concatenate([np.zeros(0, np.int64), *(each.frames for each in people)]),
        boxes=np.vstack([np.zeros((0, 4), np.float32), *(each.boxes for each in people)]),
        people=np.repeat(np.array([each.name for each in people], str), rows),
        in_full_view=np.concatenate(
            [np.zeros(0, bool), *(~each.occluded & (not each.is_group) for each in people)]
        ),
    )


def kitti_truth(sequence: kitti.Sequence) -> Truth:
    return Truth(
        name=sequence.images.name,
        frames=sequence.frames,
        boxes=sequence.boxes,
        people=sequence.ids.astype(str),
        in_full_view=~sequence.occluded,
        match_iou=kitti.MATCH_IOU,
    )


def still_as_clip(still: Still, ignored: Boxes | None = None) -> tuple[Truth, list[Frame]]:
    """Repeats the picture for a few frames, so that tracks start. Only the last is scored."""
    boxes = still.people if ignored is None else np.vstack([still.people, ignored])
    rows, frame = np.arange(len(boxes)), _STILL_FRAMES - 1
    truth = Truth(
        name=still.name,
        frames=np.full(len(rows), frame),
        boxes=boxes,
        people=rows.astype(str),
        in_full_view=rows < len(still.people),
        first_frame=frame,
    )
    return truth, [Frame(index, index / _STILL_FPS, still.image) for index in range(_STILL_FRAMES)]


def judge_clip(
    bundle: Bundle, truth: Truth, frames: Iterable[Frame]
) -> tuple[Outcomes, list[Status]]:
    """What the pipeline reports at default settings, and its status in each scored frame."""
    pipeline, outcomes, statuses = Pipeline(bundle=bundle, checks=False), [], []
    for frame in frames:
        message = pipeline.step(frame).message
        if frame.index >= truth.first_frame:
            statuses.append(message.status)
            people = message.pedestrians
            ids = np.array([person.id for person in people], np.int64)
            boxes = np.array([person.box for person in people], np.float32).reshape(-1, 4)
            scores = np.array([person.score for person in people])
            outcomes.append(judge_frame(truth, frame.index, frame.size_px[1], ids, boxes, scores))
    return np.concatenate(outcomes), statuses


def judge_frame(
    truth: Truth, frame: int, height_px: int, ids: NDArray[np.int64], boxes: Boxes, scores: Floats
) -> Outcomes:
    """Counted people are those in full view and at least 7% of the frame's height.

    Boxes are matched to people in order of score. An unmatched box is false, unless it is itself
    under 7% or half of it lies inside a label that is not counted.
    """
    rows = np.flatnonzero(truth.frames == frame)
    labels = truth.boxes[rows]
    people = np.zeros(len(rows), OUTCOME)
    people["who"] = [f"{truth.name} {person}" for person in truth.people[rows]]
    people["labelled"] = True
    people["height_share"] = shares = (labels[:, 3] - labels[:, 1]) / height_px
    people["counted"] = counted = truth.in_full_view[rows] & (shares >= jaad.COUNTED_HEIGHT_SHARE)

    overlap = iou(boxes, labels)
    unmatched = np.ones(len(boxes), bool)
    for eligible in (counted, ~counted):
        for box in np.argsort(-scores, kind="stable"):
            free = overlap[box] * (eligible & ~people["reported"])
            if unmatched[box] and free.max(initial=0) >= truth.match_iou:
                people["reported"][free.argmax()] = True
                people["score"][free.argmax()] = scores[box]
                unmatched[box] = False

    excused = (intersections(boxes, labels[~counted]) >= areas(boxes)[:, None] / 2).any(axis=1)
    wrong = unmatched & ~excused
    wrong &= boxes[:, 3] - boxes[:, 1] >= jaad.COUNTED_HEIGHT_SHARE * height_px
    false = np.zeros(wrong.sum(), OUTCOME)
    false["who"] = [f"{truth.name} track {track}" for track in ids[wrong]]
    false["reported"], false["score"] = True, scores[wrong]
    return np.concatenate([people[truth.in_full_view[rows]], false])


def average_precision(counted: Flags, reported: Flags, scores: Floats) -> float:
    """The area under the curve of the best precision at each recall or beyond."""
    order = np.flatnonzero(reported)[np.argsort(-scores[reported], kind="stable")]
    # Boxes of equal score share one point of the curve.
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(counted[order])[ends]
    best_precision = np.maximum.accumulate((hits / (ends + 1))[::-1])[::-1]
    return _share((np.diff(hits, prepend=0) * best_precision).sum(), counted.sum())


def summarise(outcomes: Outcomes) -> dict[str, Estimate]:
    """With intervals from a bootstrap over people; each false track is drawn like a person."""
    scored = outcomes[outcomes["counted"] | ~outcomes["labelled"]]
    counted, reported, scores = (scored[name].copy() for name in ("counted", "reported", "score"))
    hit = counted & reported
    return {
        "AP": bootstrap(
            lambda rows: average_precision(counted[rows], reported[rows], scores[rows]),
            scored["who"],
        ),
        "recall": recall(scored[counted]),
        "precision": bootstrap(
            lambda rows: _share(hit[rows].sum(), reported[rows].sum()), scored["who"]
        ),
    }


def recall(people: Outcomes) -> Estimate:
    reported = people["reported"].copy()
    return bootstrap(lambda rows: float(reported[rows].mean()), people["who"])


def count_boxes(outcomes: Outcomes) -> BoxCounts:
    counted, reported = outcomes["counted"], outcomes["reported"]
    return BoxCounts((counted & reported).sum(), counted.sum(), (~outcomes["labelled"]).sum())


def recall_by_height(outcomes: Outcomes) -> dict[str, GroupRecall]:
    """Of people in full view, by their height in a frame of 1080 rows."""
    people = outcomes[outcomes["labelled"]]
    heights_px = people["height_share"] * 1080
    groups = {
        f"{low}-{high} px": people[(heights_px > low) & (heights_px <= high)]
        for low, high in pairwise(_HEIGHT_EDGES_AT_1080P)
    }
    return {
        name: GroupRecall(recall(group), len(group), len(np.unique(group["who"])))
        for name, group in groups.items()
        if len(group)
    }


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
