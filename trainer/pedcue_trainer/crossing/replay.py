"""JAAD's labels as the measurements that perception would have made of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pedcue.measurements import Detection, DetectionCycle, Measurements
from pedcue.records import Boxes, Flags, Floats
from pedcue.world import World
from pedcue.world.risk.crossing_net import FEATURES
from pedcue_trainer.data.jaad import FPS, UNLABELLED, JaadClip, Person
from pedcue_trainer.simulate import noise

_VIEW_SPREAD_DEG = 20.0
_GLANCE_SHARE = 0.17
_GLANCE_S = 1.0


@dataclass(frozen=True)
class LabelledDetections:
    """A row for each person in each frame."""

    frames: NDArray[np.int64]
    ids: NDArray[np.int64]
    boxes: Boxes
    body: Floats
    head: Floats
    body_read: Flags
    head_read: Flags

    def __getitem__(self, rows: slice | NDArray[np.intp] | Flags) -> "LabelledDetections":
        return LabelledDetections(**{name: column[rows] for name, column in vars(self).items()})

    @staticmethod
    def join(parts: list["LabelledDetections"]) -> "LabelledDetections":
        names = vars(parts[0])
        return LabelledDetections(
            **{n: np.concatenate([vars(part)[n] for part in parts]) for n in names}
        )

    def unread(self) -> "LabelledDetections":
        """With head and body switched off."""
        never = np.zeros_like(self.body_read)
        return replace(self, body_read=never, head_read=never)

    def drive(self, size_px: tuple[int, int], stride: int = 1) -> Iterator[Measurements]:
        """Every `stride`th frame up to the last that shows anyone, with no road and no flow."""
        ordered = self[np.argsort(self.frames, kind="stable")]
        starts = np.searchsorted(ordered.frames, np.arange(self.frames.max(initial=-1) + 2))
        for frame in range(0, len(starts) - 1, stride):
            now = ordered[starts[frame] : starts[frame + 1]]
            rows = zip(*(column.tolist() for column in vars(now).values()), strict=True)
            people = [
                Detection(
                    tuple(box), 1.0, id, body if has_body else None, head if has_head else None
                )
                for _, id, box, body, head, has_body, has_head in rows
            ]
            yield Measurements(
                frame=frame, t_s=frame / FPS, size_px=size_px, cycle=DetectionCycle(people)
            )


def tracked(world: World) -> tuple[NDArray[np.int64], Flags, Floats]:
    """Each track's id, whether it was just seen, and its features for the crossing model."""
    ids = np.array([track.id for track in world.tracks], np.int64)
    seen = np.array([track.seen for track in world.tracks], bool)
    return ids, seen, np.reshape(world.crossing_features(), (-1, len(FEATURES)))


def clip_detections(clip: JaadClip, rng: np.random.Generator) -> LabelledDetections | None:
    """Ids are indices into `clip.people`; None if it shows nobody."""
    people = [(n, p) for n, p in enumerate(clip.people) if len(p.frames) and not p.is_group]
    return (
        LabelledDetections.join([person_detections(p, n, clip.size_px, rng) for n, p in people])
        if people
        else None
    )


def person_detections(
    person: Person, track_id: int, size_px: tuple[int, int], rng: np.random.Generator
) -> LabelledDetections:
    """Missing labels are drawn at random.

    Only people near the road have every label, so a missing one would give a bystander away.
    """
    count, dt_s = len(person.frames), 1 / FPS
    views = np.where(person.view == UNLABELLED, rng.integers(4), person.view)
    body_deg = 90.0 * views + _VIEW_SPREAD_DEG * noise.gauss_markov(rng, (count,), dt_s, 3.0)
    glancing = noise.spells((count,), _GLANCE_SHARE, _GLANCE_S, dt_s, rng)
    looking = np.where(person.looking == UNLABELLED, glancing, person.looking == 1)
    head_deg = np.where(looking, 0.0, body_deg)
    heights_px = person.boxes[:, 3] - person.boxes[:, 1]
    return LabelledDetections(
        frames=person.frames,
        ids=np.full(count, track_id),
        boxes=noise.shaken(person.boxes, size_px[1], dt_s, rng),
        body=noise.histograms(body_deg, noise.BODY, dt_s, rng),
        head=noise.histograms(head_deg, noise.HEAD, dt_s, rng),
        body_read=~person.occluded & (heights_px >= noise.MIN_BODY_PX),
        head_read=~person.occluded & (heights_px >= noise.MIN_HEAD_PX),
    )
