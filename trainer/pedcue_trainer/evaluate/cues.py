"""Cues against JAAD's behaviour labels: in time for those who cross, and quiet for the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.geometry.boxes import iou
from pedcue.measurements import Measurements
from pedcue.messages import CUES, FrameMessage
from pedcue_trainer.crossing.replay import clip_detections
from pedcue_trainer.data.jaad import JaadClip, Person
from pedcue_trainer.drive_logs import logged, replay, without_orientation, without_road
from pedcue_trainer.evaluate.intervals import Estimate, bootstrap

CAUTION, WARNING = CUES.index("caution"), CUES.index("warning")

MATCH_IOU = 0.5

AS_SHIPPED = "as shipped"
_ABLATIONS: dict[str, Callable[[Measurements], Measurements]] = {
    AS_SHIPPED: lambda measured: measured,
    "head and body off": without_orientation,
    "road off": without_road,
}


@dataclass
class CueCounts:
    in_time: list[bool] = field(default_factory=list)
    """For each crosser."""
    bystanders: list[tuple[bool, int, int]] = field(default_factory=list)
    """Whether ever warned; counted frames with `caution` or more; counted frames."""
    unknown: list[bool] = field(default_factory=list)
    """For each frame."""

    def add(self, clip: JaadClip, messages: Iterable[FrameMessage]) -> None:
        messages = list(messages)
        self.unknown += [message.cue == "unknown" for message in messages]
        levels = _levels(clip, messages)
        for person, level in zip(clip.people, levels, strict=True):
            if not person.counted.any() or _has_crossed(person, clip):
                continue
            counted = person.frames[person.counted]
            if person.is_crosser:
                self.in_time.append(bool((level[: person.due_frame + 1] >= CAUTION).any()))
            elif _is_bystander(person) and (played := level[counted] >= 0).any():
                alerted = int((level[counted] >= CAUTION).sum())
                self.bystanders.append((bool((level == WARNING).any()), alerted, int(played.sum())))

    @property
    def unknown_share(self) -> float:
        return float(np.mean(self.unknown))

    def figures(self) -> dict[str, Estimate]:
        in_time = np.array(self.in_time)
        warned, alerted, frames = np.array(self.bystanders).reshape(-1, 3).T
        crossers, bystanders = np.arange(len(in_time)), np.arange(len(warned))
        return {
            "crossers in time": bootstrap(lambda rows: in_time[rows].mean(), crossers),
            "bystanders ever warned": bootstrap(lambda rows: warned[rows].mean(), bystanders),
            "bystander frames at caution": bootstrap(
                lambda rows: alerted[rows].sum() / frames[rows].sum(), bystanders
            ),
        }


def score_cues(
    clips: list[JaadClip], bundle: Bundle, *, from_labels: bool = False, logs: Path | None = None
) -> dict[str, CueCounts]:
    """As shipped, and with each part switched off. Labels have no road to switch off."""
    counts = {name: CueCounts() for name in _ABLATIONS if not (from_labels and name == "road off")}
    for clip in tqdm(clips, "clips", disable=None):
        drive = _measured_from_labels(clip) if from_labels else logged(clip.video, bundle, logs)
        for name, each in counts.items():
            each.add(clip, replay(map(_ABLATIONS[name], drive), bundle.world_models))
    return counts


def _measured_from_labels(clip: JaadClip) -> list[Measurements]:
    detections = clip_detections(clip, np.random.default_rng([*clip.name.encode()]))
    return list(detections.drive(clip.size_px)) if detections else []


def _has_crossed(person: Person, clip: JaadClip) -> bool:
    """They crossed before the clip began, and only move outward on one side of the picture."""
    if not person.is_crosser or int(person.attributes["crossing_point"]) >= 0:
        return False
    aside_px = person.boxes[:, [0, 2]].mean(axis=1) - clip.size_px[0] / 2
    outward_px = aside_px * np.sign(aside_px[0])
    return bool(outward_px.min() > outward_px[0] - np.ptp(person.boxes[0, [0, 2]]) > 0)


def _is_bystander(person: Person) -> bool:
    return not (person.crossing == 1).any()


def _levels(clip: JaadClip, messages: Iterable[FrameMessage]) -> NDArray[np.int8]:
    """[people, frames]: the cue of the box that best matches each label; -1 where not played."""
    frame_count = max([clip.frame_count, *(p.frames.max(initial=0) + 1 for p in clip.people)])
    labels = np.zeros((frame_count, len(clip.people), 4), np.float32)
    for column, person in enumerate(clip.people):
        labels[person.frames, column] = person.boxes
    levels = np.full((len(clip.people), frame_count), -1, np.int8)
    for message in messages:
        if (frame := message.frame) is None or frame >= frame_count:
            continue
        pedestrians = message.pedestrians
        levels[:, frame] = 0
        if any(pedestrian.cue != "none" for pedestrian in pedestrians):
            overlaps = iou(labels[frame], np.array([p.box for p in pedestrians], np.float32))
            cues = np.array([CUES.index(pedestrian.cue) for pedestrian in pedestrians])
            levels[:, frame] = cues[overlaps.argmax(axis=1)] * (overlaps.max(axis=1) >= MATCH_IOU)
    return levels
