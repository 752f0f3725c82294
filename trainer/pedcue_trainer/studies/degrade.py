"""The four ways in which Lee, Yang and Oh spoil their test images."""

import cv2
import numpy as np

from pedcue.forest import Crops, resample
from pedcue.records import Image
from pedcue_trainer.studies.declaration import Test

_BLUR_KERNEL_PX = (5, 5)


def degraded(crops: Crops, how: Test) -> Crops:
    """The noise is seeded, so that every model is tested on the same images."""
    rng = np.random.default_rng(0)
    return np.stack([_degraded(crop.copy(), how, rng) for crop in crops])


def _degraded(crop: Image, how: Test, rng: np.random.Generator) -> Image:
    height, width = crop.shape[:2]
    if how.size_px:
        across = max(1, round(how.size_px * width / height))
        small = resample(crop, (0, 0, width, height), (how.size_px, across))[0]
        crop = resample(small, (0, 0, across, how.size_px), (height, width))[0]
    if how.blur_px:
        crop = np.asarray(cv2.GaussianBlur(crop, _BLUR_KERNEL_PX, how.blur_px), np.uint8)
    if how.noise_levels:
        noisy = crop + how.noise_levels * rng.standard_normal(crop.shape, np.float32)
        crop = np.rint(noisy).clip(0, 255).astype(np.uint8)
    if how.occlusion != "none":
        count, side = map(int, how.occlusion.split("x"))
        for top, left in rng.integers(
            np.maximum([height - side, width - side], 0) + 1, size=(count, 2)
        ):
            square = crop[top : top + side, left : left + side]
            square[:] = rng.integers(256, size=square.shape)
    return crop
