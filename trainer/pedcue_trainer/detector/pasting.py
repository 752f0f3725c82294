"""Puts cut-out people into streets, at the size that their place on the road asks for."""

from collections.abc import Sequence

import cv2
import numpy as np

from pedcue.boxes import areas, intersections
from pedcue.records import Floats, Image
from pedcue_trainer.detector.crop import ROAD_STRIDE, SQUEEZE, Crop, log_uniform

# Feet lie below the horizon by a person's height times the camera's height over their stature.
_CAMERA_OVER_STATURE = (0.55, 1.3)
_FAINTEST_LEVELS = 6
_MOST_HIDDEN_SHARE = 0.5
_COMPANION_SHARE = 0.35
_SCRAP_SHARE = 0.2


def paste_walkers(
    crop: Crop, cutouts: Sequence[Image], height_px: float, rng: np.random.Generator
) -> None:
    """One person, now and then with a second beside them who may be a child."""
    feet = place_on_road(crop, height_px, rng)
    paste(crop, cutouts, feet, height_px, rng, as_scrap=rng.random() < _SCRAP_SHARE)
    if rng.random() < _COMPANION_SHARE:
        aside = height_px * np.array([rng.choice([-1, 1]) * rng.uniform(0.2, 0.55), 0.02])
        paste(crop, cutouts, feet + aside, height_px * rng.uniform(0.5, 1.05), rng)


def place_on_road(crop: Crop, height_px: float, rng: np.random.Generator) -> Floats:
    """Where the feet of someone this tall might be; anywhere, if the ground is not known."""
    if crop.road is None or crop.horizon_px is None:
        return crop.size_px * rng.random(2) + (0, height_px / 2)
    y = crop.horizon_px + height_px * rng.uniform(*_CAMERA_OVER_STATURE)
    row = crop.road[int(np.clip(y // ROAD_STRIDE, 0, len(crop.road) - 1))]
    if not (columns := np.flatnonzero(row > 127)).size or rng.random() < 0.4:
        return np.array([rng.uniform(0, crop.size_px[0]), y])  # pavements are not mapped
    return np.array([rng.choice(columns) * ROAD_STRIDE + rng.normal(0, height_px), y])


def paste(
    crop: Crop,
    cutouts: Sequence[Image],
    feet_px: Floats,
    height_px: float,
    rng: np.random.Generator,
    *,
    as_scrap: bool = False,
) -> None:
    """A scrap has a person's colours but not their shape: so a pasted edge is no sign of one."""
    cutout = cutouts[int(rng.integers(len(cutouts)))]
    height = round(height_px)
    width = max(3, round(height * cutout.shape[1] / len(cutout) * log_uniform(SQUEEZE, rng)))
    corner = (feet_px - (width / 2, height)).astype(int)
    box = np.array([[*corner, *(corner + np.array([width, height]))]], np.float32)
    left, top, right, bottom = box[0].clip(0, np.tile(crop.size_px, 2)).astype(int)
    hides = intersections(box, crop.people) > _MOST_HIDDEN_SHARE * areas(crop.people)
    if right - left < 2 or bottom - top < 2 or hides.any():
        return
    method = cv2.INTER_AREA if height < len(cutout) else cv2.INTER_LINEAR
    patch = cv2.resize(cutout, (width, height), interpolation=method)[:, :: rng.choice([-1, 1])]
    if as_scrap:
        outline = cv2.resize(patch[::-1, :, 3].T, (width, height))
        patch = np.dstack([np.roll(patch[::-1, :, :3], width // 2, axis=1), outline])
    patch = patch[top - corner[1] : bottom - corner[1], left - corner[0] : right - corner[0]]
    behind = crop.image[top:bottom, left:right]
    # Street clothes are darker and duller than those in photos.
    ambient, rgba = float(behind.mean()), patch.astype(np.float32)
    colours = rgba[..., :3] * (rng.uniform(0.35, 1) * min(1, ambient / 90 + 0.2))
    colours += rng.uniform(0, 0.25) * (ambient - colours)
    change = rgba[..., 3:] / 255 * (colours - behind)
    if np.abs(change).mean() >= _FAINTEST_LEVELS:
        behind[:] = behind + change
        if not as_scrap:
            crop.label(box, np.ones(1, bool), np.zeros(2), crop.size_px)
