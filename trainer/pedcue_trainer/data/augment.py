"""Draws training crops at random, weighted by source and person, and augments each one."""

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import trange

from pedcue.forest import CropFrontEnd, Crops, resample
from pedcue.perception.orientation import FINDER_AXES, head_placement
from pedcue.records import Boxes, Floats, Image
from pedcue_trainer.data.dataset import person_index, targets
from pedcue_trainer.data.samples import CropSample, binned, mirrored_bins
from pedcue_trainer.recipes.schema import Augment, Recipe


def training_crops(recipe: Recipe, samples: list[CropSample]) -> tuple[Crops, dict[str, Floats]]:
    """Crops, and their targets on each axis. With `crops = 0`, each sample once, as it is."""
    draws = CropSampler(recipe, samples)
    if not recipe.augment.crops:
        return np.stack([sample.crop for sample in samples]), draws.wanted
    return draws.draw(recipe.augment.crops, np.random.default_rng(recipe.seed))


class CropSampler:
    """Draws augmented crops in batches, for training that cannot hold them all at once."""

    def __init__(self, recipe: Recipe, samples: list[CropSample]) -> None:
        self._recipe, self._samples = recipe, samples
        self.wanted = {axis.name: targets(axis, samples) for axis in recipe.declared_axes}
        balanced = [self.wanted[axis.name] for axis in recipe.grown_axes]
        self._sampling_probabilities = _sampling_probabilities(recipe, samples, balanced)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Crops, dict[str, Floats]]:
        how, front, axes = self._recipe.augment, self._recipe.front, self._recipe.declared_axes
        rows = rng.choice(len(self._samples), count, p=self._sampling_probabilities)
        chosen = [self._samples[row] for row in rows]
        wanted = {name: each[rows] for name, each in self.wanted.items()}
        boxes = _jitter(np.stack([sample.box for sample in chosen]), how, rng)
        turns_deg = rng.uniform(-how.rotate_deg, how.rotate_deg, count)
        crops = _render(front, [sample.patch for sample in chosen], boxes, turns_deg, how, rng)

        headed = np.array([sample.head is not None for sample in chosen])
        heads = np.reshape([each.head for each in chosen if each.head is not None], (-1, 4))
        heads = _turned(heads, front.regions(boxes[headed]), turns_deg[headed])
        placed = head_placement(heads, boxes[headed])
        for axis in axes:
            if axis.name in FINDER_AXES:
                wanted[axis.name][headed] = binned(axis, placed[axis.name])
        if how.flip:
            crops[::2] = crops[::2, :, ::-1]
            for axis in axes:
                wanted[axis.name][::2] = wanted[axis.name][::2, mirrored_bins(axis)]
        return crops, wanted


def _sampling_probabilities(
    recipe: Recipe, samples: list[CropSample], by_axis: list[Floats]
) -> Floats:
    """A person's weight is the square root of their number of samples. Rare classes weigh more."""
    person, source = person_index(samples), np.array([sample.source for sample in samples])
    weights = np.bincount(person)[person] ** -0.5
    for index in np.unique(source):
        rows = source == index
        for wanted in reversed(by_axis):
            common = wanted[rows] @ (weights[rows] @ wanted[rows])
            if common.any():
                common = np.where(common > 0, common, common[common > 0].mean())
                weights[rows] /= common**recipe.augment.balance
        weights[rows] *= recipe.data[index].weight / weights[rows].sum()
    return weights / weights.sum()


def _jitter(boxes: Boxes, how: Augment, rng: np.random.Generator) -> Boxes:
    count, size = len(boxes), boxes[:, 2:] - boxes[:, :2]
    kept = rng.uniform(how.min_crop, 1, (count, 2))
    centre = boxes[:, :2] + size * (0.5 + (1 - kept) * rng.uniform(-0.5, 0.5, (count, 2)))
    centre += size[:, 1:] * rng.triangular(-1, 0, 1, (count, 2)) * how.shift
    half = size * kept * (1 + rng.triangular(-1, 0, 1, (count, 1)) * how.zoom) / 2
    return np.hstack([centre - half, centre + half]).astype(np.float32)


def _turned(heads: Boxes, regions: Boxes, turns_deg: Floats) -> Boxes:
    """Where heads go when each picture turns anticlockwise about its region's centre."""
    arm = (heads[:, :2] + heads[:, 2:] - regions[:, :2] - regions[:, 2:]) @ [0.5, 0.5j]
    moved = arm * (np.exp(-1j * np.radians(turns_deg)) - 1)
    return heads + np.tile(np.column_stack([moved.real, moved.imag]), 2)


def _render(
    front: CropFrontEnd,
    patches: list[Image],
    boxes: Boxes,
    turns_deg: Floats,
    how: Augment,
    rng: np.random.Generator,
) -> Crops:
    count, shape = len(patches), (front.height_px, front.width_px)
    crops = np.empty((count, *shape, 3), np.uint8)
    regions = front.regions(boxes)
    pivots = ((regions[:, :2] + regions[:, 2:]) / 2 - 0.5).tolist()
    reduced = np.ceil(rng.uniform(how.min_resolution, 1, (count, 1)) * shape).astype(int).tolist()
    colours = _colour_matrices(count, how, rng)
    grain = rng.standard_normal((64, *shape, 3), np.float32)
    grain_levels = np.sqrt(rng.uniform(0, how.noise_variance, count))
    for i in trange(count, desc="augment", leave=False, delay=5):
        patch = patches[i]
        if how.rotate_deg:
            turn = cv2.getRotationMatrix2D(pivots[i], turns_deg[i], 1)
            patch = cv2.warpAffine(patch, turn, patch.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        height, width = reduced[i]
        small = resample(patch, regions[i], (height, width))[0]
        crop = cv2.transform(resample(small, (0, 0, width, height), shape)[0], colours[i])
        if i and rng.random() < how.occlude:
            _occlude(crop, crops[i - 1], rng)
        cv2.addWeighted(crop, 1, grain[i % 64], grain_levels[i], 0, crops[i], cv2.CV_8U)
    return crops


def _colour_matrices(count: int, how: Augment, rng: np.random.Generator) -> NDArray[np.float32]:
    """[count, 3, 4]: dimmer light, haze, a colour cast, and weaker or stronger colours."""
    saturation = 1 + how.tint * rng.uniform(-3, 1, (count, 1, 1))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    brightness = how.min_brightness ** (rng.random((count, 1, 1)) ** 2)
    cast = 1 + how.tint * rng.uniform(-0.5, 0.5, (count, 3, 1))
    haze = (1 - brightness) * 80 * rng.random((count, 1, 1)) ** 3 * np.ones((3, 1))
    return np.concatenate([mixing * brightness * cast, haze], axis=2).astype(np.float32)


def _occlude(crop: np.ndarray, other: Image, rng: np.random.Generator) -> None:
    """Covers a rectangle with an upturned piece of another crop."""
    y, x, height, width = (rng.random(4) * [0.8, 0.8, 0.4, 0.5] * (crop.shape[:2] * 2)).astype(int)
    window = np.s_[y : y + height, x : x + width]
    crop[window] = other[::-1][window]
