"""Lessons in sight: damaged pictures, labelled by which pasted people the damage hides."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from pedcue.boxes import iou
from pedcue.forest import resample
from pedcue.measurements import START_SCORE, SURE_SCORE
from pedcue.perception.detector import Detector
from pedcue.perception.detector.model import PAD_LEVEL
from pedcue.perception.detector.street import CAUSES_OF_BLINDNESS, SIGHT_STRIDE, draw_whole
from pedcue.perception.orientation import is_lit
from pedcue.records import Boxes, Flags, Floats, Image
from pedcue_trainer.detector.crop import Crop, log_uniform
from pedcue_trainer.detector.damage import damaged
from pedcue_trainer.detector.lighting import by_day
from pedcue_trainer.detector.pasting import paste, place_on_road
from pedcue_trainer.detector.pictures import no_boxes
from pedcue_trainer.detector.sampler import CropSampler

NO_CAUSE = -1

_FRAME_SHAPE = 400, 896
_PROBES, _PROBE_SHAPE = 24, (32, 16)
# The probes' heights, as shares of the frame's. Away from the horizon only large people are sought.
_ON_ROAD, _ANYWHERE = (0.11, 0.36), (0.22, 0.45)
_PASSER_BY, _PASSER_BY_SHARE = (0.3, 0.9), 0.25
_TILTED_SHARE, _SUNKEN_HORIZON, _MOST_LEAN = 0.25, (0.55, 0.86), 0.9
_MATCH_IOU = 0.4
_UNDAMAGED_SHARE = 0.25
_PHOTO_SHARE = 0.2
# A wrong aim takes many forms, and leaves no mark on any one part of the picture.
_CAUSE_SHARES = [1 / 4 if cause == "misaimed" else 1 / 8 for cause in CAUSES_OF_BLINDNESS]
_PADDED_SHARE = 0.15
_SPREAD_SHARE = 0.1
# The rows that people at the distances which matter fill, from the horizon down.
_STREET_LEVEL = (-0.02, 0.14)


class Lesson(NamedTuple):
    """Grids are those of the sight map; NaN where nothing is known."""

    canvas: Image
    """The damaged picture without the probes, as the whole pass takes it."""
    sight: Floats
    street_level: Floats
    cause: int


def draw_lesson(
    sampler: CropSampler, detector: Detector, shape: tuple[int, int], rng: np.random.Generator
) -> Lesson:
    scene = sampler.frame(_FRAME_SHAPE, rng, of_photo=rng.random() < _PHOTO_SHARE)
    if rng.random() < _TILTED_SHARE:
        scene = _tilted_up(scene, rng)
    cause, seed = rng.choice(len(_CAUSE_SHARES), p=_CAUSE_SHARES), int(rng.integers(1 << 32))
    damage = None if rng.random() < _UNDAMAGED_SHARE else CAUSES_OF_BLINDNESS[cause]
    horizon_px = len(scene.image) / 2 if scene.horizon_px is None else scene.horizon_px
    grid = shape[0] // SIGHT_STRIDE, shape[1] // SIGHT_STRIDE

    def lit(image: Image) -> Image:
        return np.asarray(by_day(image, np.random.default_rng([seed, 1]), horizon_px), np.uint8)

    if rng.random() < _PASSER_BY_SHARE:  # someone near is no cover or smear
        height_px = len(scene.image) * log_uniform(_PASSER_BY, rng)
        paste(scene, sampler.cutouts, place_on_road(scene, height_px, rng), height_px, rng)
    without_probes = lit(scene.image)

    def as_seen(image: Image) -> Image:
        if damage is None:
            return lit(image)
        return damaged(lit(image), without_probes, damage, horizon_px, np.random.default_rng(seed))

    probed = _with_probes(scene, sampler, rng)
    probes = probed.people[_found(detector, probed.image, probed.people, SURE_SCORE)]
    # Who has been turned or swung away from their place is not found there either.
    found = _found(detector, as_seen(probed.image), probes, START_SCORE)
    cover = _cover(probes / np.tile(scene.size_px, 2), grid)
    with np.errstate(invalid="ignore"):
        sight = cover[found].sum(axis=0) / cover.sum(axis=0)
    if damage in (None, "misaimed") and len(found):
        # These are the same all over. Teaching every cell would outvote the other damages' probes.
        sight[rng.random(grid) < _SPREAD_SHARE] = found.mean()

    street_level = np.full(grid, np.nan)
    if scene.horizon_px is not None and damage != "misaimed":
        top, bottom = np.add(_STREET_LEVEL, horizon_px / len(scene.image))
        street_level = _cover(np.array([[0, top, 1, bottom]]), grid)[0]
    canvas = np.empty((*shape, 3), np.uint8)
    kept = np.array(draw_whole(as_seen(scene.image), canvas)[::-1]) // SIGHT_STRIDE
    if rng.random() < _PADDED_SHARE:  # as frames of other shapes are
        axis = int(rng.integers(2))
        kept[axis] = rng.integers(kept[axis] // 2, kept[axis])
    for axis, cells in enumerate(kept):
        canvas.swapaxes(0, axis)[cells * SIGHT_STRIDE :] = PAD_LEVEL
        sight.swapaxes(0, axis)[cells:] = street_level.swapaxes(0, axis)[cells:] = np.nan
    return Lesson(canvas, sight, street_level, cause if damage else NO_CAUSE)


def _tilted_up(scene: Crop, rng: np.random.Generator) -> Crop:
    """The horizon sinks and buildings lean together, which is no wrong aim yet."""
    height, width = scene.image.shape[:2]
    horizon_px = height / 2 if scene.horizon_px is None else scene.horizon_px
    sink_px = max(height * rng.uniform(*_SUNKEN_HORIZON) - horizon_px, 0)
    rows, columns = np.indices((height, width), np.float32)
    spread = 1 + rng.uniform(0, _MOST_LEAN) * (0.8 - rows / height)
    maps = width / 2 + (columns - width / 2) * spread, rows - np.float32(sink_px)
    image = cv2.remap(scene.image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    road = None if scene.road is None else np.zeros_like(scene.road)
    sunken_px = None if scene.horizon_px is None else horizon_px + sink_px
    return Crop(np.asarray(image, np.uint8), road=road, horizon_px=sunken_px)


def _with_probes(scene: Crop, sampler: CropSampler, rng: np.random.Generator) -> Crop:
    """Half of them stand on the ground, and half anywhere, so that the whole map is taught."""
    probed = replace(scene, image=scene.image.copy(), people=no_boxes())
    for number in range(_PROBES):
        ground, shares = (replace(scene, road=None), _ANYWHERE) if number % 2 else (scene, _ON_ROAD)
        height_px = len(scene.image) * log_uniform(shares, rng)
        paste(probed, sampler.cutouts, place_on_road(ground, height_px, rng), height_px, rng)
    return probed


def _found(detector: Detector, image: Image, people: Boxes, score: float) -> Flags:
    """Someone too dark for the forests to read may well lose their cue, and counts as missed."""
    found = detector.detect(image)
    overlaps = iou(people, found.boxes[found.scores >= score]).max(axis=1, initial=0)
    return (overlaps > _MATCH_IOU) & is_lit(resample(image, people, _PROBE_SHAPE))


def _cover(boxes: Floats, grid: tuple[int, int]) -> Floats:
    """[boxes, *grid]: how much of each cell lies in each box, given in shares of the frame."""

    def along(start: Floats, end: Floats, cells: int) -> Floats:
        edges = np.arange(cells + 1.0)
        return np.diff(edges.clip(start[:, None] * cells, end[:, None] * cells))

    left, top, right, bottom = boxes.T
    return along(top, bottom, grid[0])[:, :, None] * along(left, right, grid[1])[:, None]
