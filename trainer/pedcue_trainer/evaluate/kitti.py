"""Distances and body angles against KITTI's laser-based labels."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pedcue.bundle import Bundle
from pedcue.geometry.angles import wrap_deg
from pedcue.geometry.boxes import iou
from pedcue.messages import FrameMessage, Pedestrian
from pedcue.records import Floats
from pedcue.settings import Settings
from pedcue.settings.scene import Camera
from pedcue.sources.images import list_images, read_folder, read_image
from pedcue_trainer.data import kitti
from pedcue_trainer.drive_logs import decide, measure, replay
from pedcue_trainer.evaluate.intervals import Estimate, bootstrap

MAX_DISTANCE_M = 20.0


class MedianError(NamedTuple):
    absolute: Estimate
    signed: float
    boxes: int


def score_distances(sequence: kitti.Sequence, bundle: Bundle) -> dict[str, MedianError]:
    """The relative error of `x_m`, as more and more of the calibration is given."""
    frames = list(read_folder(sequence.images, kitti.FPS))
    lens = _lens_of(sequence, frames[0].size_px)
    drive = list(measure(frames, bundle, Settings(camera=lens)))
    cameras = {
        "lens": lens,
        "lens and height": replace(lens, height_m=kitti.CAMERA_HEIGHT_M),
        "lens, height, pitch 0": replace(lens, height_m=kitti.CAMERA_HEIGHT_M, pitch_deg=0.0),
    }
    scores = {}
    for name, camera in cameras.items():
        messages = replay(drive, bundle.world_models, Settings(camera=camera))
        scores[name] = _median(sequence, _distance_errors(sequence, messages))
    return scores


def score_body_yaw_deg(sequence: kitti.Sequence, bundle: Bundle) -> MedianError:
    return _median(sequence, _yaw_errors_deg(sequence, bundle))


def _median(sequence: kitti.Sequence, errors: Floats) -> MedianError:
    found = ~np.isnan(errors)
    errors, people = errors[found], sequence.ids[found]
    absolute = bootstrap(lambda rows: float(np.median(np.abs(errors[rows]))), people)
    return MedianError(absolute, float(np.median(errors)), len(errors))


def _lens_of(sequence: kitti.Sequence, size_px: tuple[int, int]) -> Camera:
    return Camera(
        hfov_deg=2 * math.degrees(math.atan(size_px[0] / 2 / sequence.focal_px)),
        centre=(sequence.centre_px[0] / size_px[0], sequence.centre_px[1] / size_px[1]),
        fps=kitti.FPS,
    )


def _distance_errors(sequence: kitti.Sequence, messages: Iterable[FrameMessage]) -> Floats:
    """Relative, for each label; NaN unless it is unoccluded, within MAX_DISTANCE_M and found."""
    errors = np.full(len(sequence.frames), np.nan)
    for row, person in _matches(sequence, messages):
        if person.x_m is not None and sequence.x_m[row] <= MAX_DISTANCE_M:
            errors[row] = person.x_m / sequence.x_m[row] - 1
    return errors


def _yaw_errors_deg(sequence: kitti.Sequence, bundle: Bundle) -> Floats:
    """For each label, with our own detector; NaN if it is occluded or not found, 180 if unread."""
    height_px, width_px = read_image(list_images(sequence.images)[0]).shape[:2]
    settings = Settings(camera=_lens_of(sequence, (width_px, height_px)))
    messages = decide(read_folder(sequence.images, kitti.FPS), bundle, settings)
    errors_deg = np.full(len(sequence.frames), np.nan)
    for row, person in _matches(sequence, messages):
        yaw_deg = person.body.yaw_deg if person.body else None
        errors_deg[row] = 180 if yaw_deg is None else wrap_deg(yaw_deg - sequence.yaw_deg[row])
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
