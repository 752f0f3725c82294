"""Samples for the visibility head: pictures, labelled by where the detector misses people.

The labels come from two kinds of people. Probes are cutouts that are pasted in, and sought before
and after the picture is damaged. Labelled people in the open are sought too, so that a miss in real
rain, glare or night also becomes a label.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from tqdm import tqdm

from pedcue.forest import resample
from pedcue.geometry.boxes import areas, intersections, iou, no_boxes
from pedcue.measurements import START_SCORE, SURE_SCORE
from pedcue.messages import PathUnreadable
from pedcue.perception.detector import Detector
from pedcue.perception.detector.model import PAD_LEVEL
from pedcue.perception.detector.street import CAUSES_OF_BLINDNESS, VISIBILITY_STRIDE, draw_whole
from pedcue.perception.orientation import is_lit
from pedcue.records import Flags, Floats, Image
from pedcue.storage.files import replacing
from pedcue_trainer.detector.augment.drawing import CropRenderer, as_levels
from pedcue_trainer.detector.augment.lighting import relit
from pedcue_trainer.detector.augment.plan import CropPlan, log_uniform
from pedcue_trainer.detector.augment.planner import CropPlanner, FrameKind, on_the_ground
from pedcue_trainer.detector.data.dataset import StreetDataset
from pedcue_trainer.detector.visibility.damage import damaged
from pedcue_trainer.nn.hardware import CPU

NO_CAUSE = -1

_Rng = np.random.Generator
_FRAME_PX = 896, 400
_PROBES, _PROBE_SHAPE = 36, (32, 16)
# The probes' heights, as shares of the frame's. Away from the horizon only large people are sought.
_ON_ROAD, _ANYWHERE = (0.11, 0.3), (0.22, 0.45)
_PASSER_BY, _PASSER_BY_SHARE = (0.3, 0.9), 0.15
_TILTED_SHARE, _SUNKEN_HORIZON, _MOST_LEAN = 0.15, (0.55, 0.86), 0.9
_PROBED_FRAMES: dict[FrameKind, float] = {"any": 0.45, "busy": 0.45, "photo": 0.1}
_PLAIN_FRAMES: dict[FrameKind, float] = {"any": 0.25, "busy": 0.2, "open": 0.55}
_RELIT_SHARE, _PADDED_SHARE = 0.4, 0.15
_PLAIN_RELIT_SHARE = 0.55
_MATCH_IOU = 0.4
_SHORTEST_LABELLED, _MOST_HIDDEN_SHARE, _LABELLED_WEIGHT = 0.11, 0.15, 3.0
_DAMAGES_A_SCENE = 3
_CAUSE_SHARES: dict[PathUnreadable, float] = {
    "misaimed": 0.11,
    "obstructed": 0.27,
    "dark": 0.12,
    "washed_out": 0.1,
    "raindrops": 0.07,
    "blurred": 0.23,
    "compressed": 0.1,
}
_EVERYWHERE_WEIGHT = 0.1
# The rows that people at the distances which matter fill, from the horizon down.
_STREET_LEVEL = -0.02, 0.14
_SAMPLES_A_FILE = 512


class VisibilitySample(NamedTuple):
    """Grids are those of the visibility map."""

    canvas: Image
    """The picture without the probes, as the whole pass takes it."""
    found: Floats
    sought: Floats
    """How much of each cell the people fill who were found, and all who were looked for."""
    street_level: Floats
    """NaN where it is not known."""
    cause: int


class _ProbedFrame(NamedTuple):
    image: Image
    probed: Image
    probes: Floats
    """The probes that the detector is sure of while the picture is undamaged."""
    people: Floats
    horizon_px: float | None


class VisibilitySampler:
    def __init__(self, dataset: StreetDataset, detector: Detector, shape: tuple[int, int]) -> None:
        """`shape` is the height and width that the detector's whole pass takes."""
        self._planner, self._renderer = CropPlanner(dataset, 1), CropRenderer(dataset.cutouts, CPU)
        self._detector, self._shape = detector, shape
        self._grid = shape[0] // VISIBILITY_STRIDE, shape[1] // VISIBILITY_STRIDE

    def cached_samples(
        self, count: int, seed: int, detector_file: Path
    ) -> Iterator[VisibilitySample]:
        """The samples are cached beside the detector's file, and made again if that changes."""
        digest = hashlib.sha256(detector_file.read_bytes()).hexdigest()[:8]
        (folder := detector_file.with_name(f"visibility-{seed}-{digest}")).mkdir(exist_ok=True)
        for first in tqdm(range(0, count, _SAMPLES_A_FILE), "Probing", unit_scale=_SAMPLES_A_FILE):
            wanted = min(count - first, _SAMPLES_A_FILE)
            if not (path := folder / f"{first}+{wanted}.npz").exists():
                drawn = islice(self.samples(np.random.default_rng([seed, first])), wanted)
                with replacing(path) as file:
                    np.savez(file, *map(np.array, zip(*drawn, strict=True)))
            with np.load(path) as stored:
                yield from map(VisibilitySample, *stored.values())

    def samples(self, rng: _Rng) -> Iterator[VisibilitySample]:
        """An endless stream: each frame undamaged, and then with a few kinds of damage."""
        causes, shares = list(_CAUSE_SHARES), list(_CAUSE_SHARES.values())
        while True:
            scene = self._scene(rng)
            found = self._finds(scene.image, scene.people, START_SCORE)
            people = np.vstack([scene.probes, scene.people])
            yield self._sample(
                scene,
                scene.image,
                people,
                np.append(np.ones(len(scene.probes), np.bool_), found),
                None,
                rng,
            )
            scene = scene._replace(people=scene.people[found])
            for index in rng.choice(len(causes), _DAMAGES_A_SCENE, p=shares):
                yield self._damaged_sample(scene, causes[index], rng)

    def plain_samples(self, count: int, seed: int) -> Iterator[VisibilitySample]:
        """Undamaged streets with no probes.

        They are cheap, and the head needs many to learn that an unusual street is still readable.
        """
        rng, everywhere = np.random.default_rng([seed, 0, 1]), np.ones(self._grid)
        for _ in tqdm(range(count), "Plain streets", mininterval=5):
            plan = self._frame(_PLAIN_FRAMES, rng)
            canvas = np.empty((*self._shape, 3), np.uint8)
            columns, rows = draw_whole(as_levels(self._renderer.background(plan)).numpy(), canvas)
            if rng.random() < _PLAIN_RELIT_SHARE:
                image = torch.from_numpy(canvas[:rows, :columns]).permute(2, 0, 1)[None] / 255
                canvas[:rows, :columns] = as_levels(relit(image, rng))[0].numpy()
            yield VisibilitySample(
                canvas, everywhere, everywhere, self._street_level(plan.horizon_px), NO_CAUSE
            )

    def _frame(self, shares: dict[FrameKind, float], rng: _Rng) -> CropPlan:
        kind = list(shares)[rng.choice(len(shares), p=list(shares.values()))]
        return self._planner.frame(_FRAME_PX, kind, rng)

    def _street_level(self, horizon_px: float | None) -> Floats:
        if horizon_px is None:
            return np.full(self._grid, np.nan)
        top, bottom = np.add(_STREET_LEVEL, horizon_px / _FRAME_PX[1])
        return _cover(np.array([[0, top, 1, bottom]]), self._grid)[0]

    def _scene(self, rng: _Rng) -> _ProbedFrame:
        plan = self._frame(_PROBED_FRAMES, rng)
        people, height_px = _in_the_open(plan), _FRAME_PX[1]
        if rng.random() < _PASSER_BY_SHARE:  # teaches that someone near is not a cover
            tall_px, people = height_px * log_uniform(_PASSER_BY, rng), no_boxes()
            self._planner.paste(plan, on_the_ground(plan, tall_px, rng), tall_px, "upright", rng)
        image = self._renderer.with_pastes(self._renderer.background(plan), plan)
        if rng.random() < _RELIT_SHARE:
            image = relit(image[None], rng)[0]
        plain, horizon_px = as_levels(image).numpy(), plan.horizon_px
        if rng.random() < _TILTED_SHARE:
            (plain, horizon_px), people = _tilted_up(plain, horizon_px, rng), no_boxes()
            image = image.new_tensor(plain).permute(2, 0, 1) / 255

        # Half of them stand on the ground, and half anywhere, so that the whole map is taught.
        probes = CropPlan(_FRAME_PX, horizon_px=horizon_px)
        for number in range(_PROBES):
            anywhere = number < _PROBES // 2
            tall_px = height_px * log_uniform(_ANYWHERE if anywhere else _ON_ROAD, rng)
            ground = replace(probes, horizon_px=None) if anywhere else probes
            self._planner.paste(
                probes, on_the_ground(ground, tall_px, rng), tall_px, "upright", rng
            )
        probed = as_levels(self._renderer.with_pastes(image, probes)).numpy()
        sure = self._finds(probed, probes.people, SURE_SCORE)
        return _ProbedFrame(plain, probed, probes.people[sure], people, horizon_px)

    def _damaged_sample(
        self, scene: _ProbedFrame, cause: PathUnreadable, rng: _Rng
    ) -> VisibilitySample:
        horizon_px = _FRAME_PX[1] / 2 if scene.horizon_px is None else scene.horizon_px
        seed = rng.integers(1 << 32)
        image, probed = (
            damaged(each, scene.image, cause, horizon_px, np.random.default_rng(seed))
            for each in (scene.image, scene.probed)
        )
        # A wrong aim moves people away from their labelled boxes, so they count as missed.
        found = self._finds(probed, scene.probes, START_SCORE)
        found = np.append(found, self._finds(image, scene.people, START_SCORE))
        return self._sample(
            scene, image, np.vstack([scene.probes, scene.people]), found, cause, rng
        )

    def _sample(
        self,
        scene: _ProbedFrame,
        image: Image,
        people: Floats,
        were_found: Floats | Flags,
        cause: PathUnreadable | None,
        rng: _Rng,
    ) -> VisibilitySample:
        weights = np.where(np.arange(len(people)) < len(scene.probes), 1, _LABELLED_WEIGHT)
        cover = _cover(people / np.tile(_FRAME_PX, 2), self._grid) * weights[:, None, None]
        found, sought = np.tensordot(were_found, cover, 1), cover.sum(axis=0)
        if cause in (None, "misaimed") and len(people):  # these affect the whole picture alike
            found += _EVERYWHERE_WEIGHT * were_found.mean()
            sought += _EVERYWHERE_WEIGHT
        street_level = self._street_level(None if cause == "misaimed" else scene.horizon_px)

        canvas = np.empty((*self._shape, 3), np.uint8)
        kept = np.array(draw_whole(image, canvas)[::-1]) // VISIBILITY_STRIDE
        if rng.random() < _PADDED_SHARE:  # as frames of other shapes are
            axis = int(rng.integers(2))
            kept[axis] = rng.integers(kept[axis] // 2, kept[axis])
        for axis, cells in enumerate(kept):
            canvas.swapaxes(0, axis)[cells * VISIBILITY_STRIDE :] = PAD_LEVEL
            found.swapaxes(0, axis)[cells:] = sought.swapaxes(0, axis)[cells:] = 0
            street_level.swapaxes(0, axis)[cells:] = np.nan
        index = CAUSES_OF_BLINDNESS.index(cause) if cause else NO_CAUSE
        return VisibilitySample(canvas, found, sought, street_level, index)

    def _finds(self, image: Image, people: Floats, score: float) -> Flags:
        """Someone too dark for the forests to read may lose their cue, and counts as missed."""
        if not len(people):
            return np.zeros(0, np.bool_)
        found = self._detector.detect(image)
        overlaps = iou(people, found.boxes[found.scores >= score]).max(axis=1, initial=0)
        return (overlaps > _MATCH_IOU) & is_lit(resample(image, people, _PROBE_SHAPE))


def _in_the_open(plan: CropPlan) -> Floats:
    """The labelled people who are large, and whom no vehicle or other person may hide."""
    people, pane = plan.people, plan.panes[0]
    others = np.vstack([people, plan.ignored, pane.in_crop(pane.picture.vehicles)])
    in_front = others[:, 3] >= people[:, 3:] - 0.1 * (people[:, 3:] - people[:, 1:2])
    hidden = (intersections(people, others) * in_front).sum(axis=1) / areas(people) - 1
    width, height = (people[:, 2:] - people[:, :2]).T
    # Someone who is broad for their height is seated, or only partly in view.
    tall = (height >= _SHORTEST_LABELLED * _FRAME_PX[1]) & (height > 1.3 * width)
    return people[tall & (hidden < _MOST_HIDDEN_SHARE)]


def _tilted_up(image: Image, horizon_px: float | None, rng: _Rng) -> tuple[Image, float | None]:
    """Lowers the horizon and makes buildings lean together. So small a tilt is not `misaimed`."""
    height, width = image.shape[:2]
    level_px = height / 2 if horizon_px is None else horizon_px
    sink_px = max(height * rng.uniform(*_SUNKEN_HORIZON) - level_px, 0)
    rows, columns = np.indices((height, width), np.float32)
    spread = 1 + rng.uniform(0, _MOST_LEAN) * (0.8 - rows / height)
    maps = width / 2 + (columns - width / 2) * spread, rows - np.float32(sink_px)
    tilted = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(tilted, np.uint8), None if horizon_px is None else level_px + sink_px


def _cover(boxes: Floats, grid: tuple[int, int]) -> Floats:
    """[boxes, *grid]: how much of each cell lies in each box, given in shares of the frame."""

    def along(start: Floats, end: Floats, cells: int) -> Floats:
        edges = np.arange(cells + 1.0)
        return np.diff(edges.clip(start[:, None] * cells, end[:, None] * cells))

    left, top, right, bottom = boxes.T
    return along(top, bottom, grid[0])[:, :, None] * along(left, right, grid[1])[:, None]
