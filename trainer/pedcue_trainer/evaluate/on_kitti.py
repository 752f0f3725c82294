"""Distances and body angles against KITTI's laser-based labels."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from pedcue.bundle import Bundle
from pedcue.geometry.angles import wrap_deg
from pedcue.geometry.boxes import iou
from pedcue.messages import FrameMessage, Pedestrian
from pedcue.records import Floats
from pedcue.settings import Settings
from pedcue.settings.scene import Camera
from pedcue.sources.images import list_images, read_folder, read_image
from pedcue_trainer.data import kitti
from pedcue_trainer.drive_logs import decide

MAX_DISTANCE_M = 20.0


def camera_of(sequence: kitti.Sequence, size_px: tuple[int, int]) -> Camera:
    """The lens alone."""
    return Camera(
        hfov_deg=2 * math.degrees(math.atan(size_px[0] / 2 / sequence.focal_px)),
        centre=(sequence.centre_px[0] / size_px[0], sequence.centre_px[1] / size_px[1]),
        fps=kitti.FPS,
    )


def distance_errors(sequence: kitti.Sequence, messages: Iterable[FrameMessage]) -> Floats:
    """Relative, for each label; NaN unless it is unoccluded, within MAX_DISTANCE_M and found."""
    errors = np.full(len(sequence.frames), np.nan)
    for row, person in _matches(sequence, messages):
        if person.x_m is not None and sequence.x_m[row] <= MAX_DISTANCE_M:
            errors[row] = person.x_m / sequence.x_m[row] - 1
    return errors


def yaw_errors_deg(sequence: kitti.Sequence, bundle: Bundle) -> Floats:
    """For each label, with our own detector; NaN if it is occluded or not found, 180 if unread."""
    height_px, width_px = read_image(list_images(sequence.images)[0]).shape[:2]
    settings = Settings(camera=camera_of(sequence, (width_px, height_px)))
    messages = decide(read_folder(sequence.images, kitti.FPS), bundle, settings)
    errors_deg = np.full(len(sequence.frames), np.nan)
    for row, person in _matches(sequence, messages):
        yaw_deg = person.body.yaw_deg if person.body else None
        errors_deg[row] = 180 if yaw_deg is None else abs(wrap_deg(yaw_deg - sequence.yaw_deg[row]))
    return errors_deg


def _matches(
    sequence: kitti.Sequence, messages: Iterable[FrameMessage]
) -> Iterator[tuple[int, Pedestrian]]:
    """Each unoccluded label that was found, with the reported person who fits it best."""
    for frame, message in enumerate(messages):
        boxes = np.array([person.box for person in message.pedestrians], np.float32).reshape(-1, 4)
        rows = np.flatnonzero((sequence.frames == frame) & ~sequence.occluded)
        for row, overlaps in zip(rows.tolist(), iou(sequence.boxes[rows], boxes), strict=True):
            if overlaps.max(initial=0) >= kitti.MATCH_IOU:
                yield row, message.pedestrians[overlaps.argmax()]
