"""Replays a labelled drive, and lists the state of each track at each detection cycle."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from pedcue.geometry.boxes import areas, intersections, iou
from pedcue.measurements import Measurements
from pedcue.records import Floats
from pedcue.settings import Settings
from pedcue.world import Models, World
from pedcue.world.filters.imm import MODES_LEFTWARD
from pedcue.world.priors import EVIDENCE
from pedcue_trainer.data.jaad import COUNTED_HEIGHT_SHARE, JaadClip

SIDEWAYS = np.array(MODES_LEFTWARD)

_REAL_IOU = 0.25

TRACK_ROW = np.dtype(
    [
        ("who", "U48"),  # empty until the track has an id
        ("t_s", "f8"),
        ("age_s", "f8"),
        ("unseen_s", "f8"),
        ("seen", "?"),
        ("real", "f4"),  # NaN where the labels cannot say
        ("evidence", "f8", len(EVIDENCE)),
        ("modes", "f8", len(SIDEWAYS)),
        ("vy_mps", "f8", len(SIDEWAYS)),
        ("vy_variance", "f8", len(SIDEWAYS)),
        ("on_road", "f8"),
        ("road_aside", "f8", 2),
    ]
)


def track_table(clip: JaadClip, drive: list[Measurements], models: Models) -> np.ndarray:
    """A row for each track at each detection cycle."""
    world, tables = World(Settings(), models), [np.zeros(0, TRACK_ROW)]
    for measured in drive:
        world.step(measured)
        if not (measured.cycle and (tracks := world.tracks)):
            continue
        rows = np.zeros(len(tracks), TRACK_ROW)
        rows["t_s"] = measured.t_s
        boxes = np.array(world.track_boxes_px())
        rows["real"] = _is_real(boxes, clip, measured.frame)
        for row, track in zip(rows, tracks, strict=True):
            row["who"] = f"{clip.name} {track.id}" if track.confirmed else ""
            row["age_s"], row["unseen_s"], row["seen"] = track.age_s, track.unseen_s, track.seen
            row["evidence"] = [getattr(track.evidence, kind) for kind in EVIDENCE]
            row["modes"] = track.motion.mode_probabilities
            row["vy_mps"], row["vy_variance"] = zip(*track.motion.mode_vy, strict=True)
            row["on_road"], row["road_aside"] = track.roadside.on_road, track.roadside.road_aside
        tables.append(rows)
    return np.concatenate(tables)


def _is_real(boxes: Floats, clip: JaadClip, frame: int | None) -> Floats:
    """1 for a box that matches a label and 0 for one that does not. Each label matches one box.

    NaN for small boxes and those in a group, since JAAD does not label those people one by one.
    """
    labels = np.vstack([np.zeros((0, 4)), *(p.boxes[p.frames == frame] for p in clip.people)])
    groups = np.repeat(
        np.array([p.is_group for p in clip.people], bool),
        [np.count_nonzero(p.frames == frame) for p in clip.people],
    )
    overlaps, real = iou(boxes, labels), np.zeros(len(boxes))
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    real[rows] = overlaps[rows, columns] > _REAL_IOU
    grouped = (intersections(boxes, labels[groups]) > areas(boxes)[:, None] / 2).any(axis=1)
    small = boxes[:, 3] - boxes[:, 1] < COUNTED_HEIGHT_SHARE * clip.size_px[1]
    return np.where(small | grouped, np.nan, real)
