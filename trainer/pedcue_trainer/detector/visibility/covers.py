"""Things between the lens and the road. What is drawn from `rng` never depends on the pixels."""

import string

import cv2
import numpy as np
from cv2.typing import MatLike

from pedcue.records import Image
from pedcue_trainer.detector.augment.plan import log_uniform
from pedcue_trainer.detector.visibility.brushes import blend, blur, patch

_Rng = np.random.Generator
_LETTERS = list(string.ascii_letters + 2 * string.digits + 10 * " ")


def near_thing(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """Tape, mud, snow, a leaf or a hand: too near to be sharp, but not always plain."""
    return blend(image, _surface(image, rng), patch(rng) * min(1, rng.uniform(0.8, 1.6)))


def sticker(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """A permit, a mount or a strip, which is far enough from the lens to have an outline."""
    height, width = image.shape[:2]
    mask, surface = np.zeros((height, width), np.uint8), _surface(image, rng)
    for _ in range(rng.choice([1, 1, 2, 4])):
        middle = rng.uniform(0, width), horizon_px + height * rng.normal(0.03, 0.14)
        size = width * log_uniform((0.06, 0.5), rng), height * log_uniform((0.08, 0.7), rng)
        if rng.random() < 0.25:
            size = 3 * width, height * log_uniform((0.04, 0.3), rng)
        angle_deg, shape = rng.choice([0, 0, 5, 40]) * rng.normal(), rng.random()
        if shape < 0.15:
            cv2.ellipse(mask, (middle, size, angle_deg), (255,), cv2.FILLED)
            continue
        corners = cv2.boxPoints((middle, size, angle_deg))
        corners = corners + (shape < 0.3) * 0.25 * min(size) * rng.normal(size=(4, 2))
        cv2.fillPoly(mask, [corners.astype(np.int32)], (255,))
    if rng.random() < 0.5:
        _print_on(surface, rng)
    return _laid_over(image, surface, mask, rng)


def lattice(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """A mesh, bars, or the holes of a perforated film."""
    height, width = image.shape[:2]
    down, across = np.ogrid[:height, :width]
    period_px, share = height * log_uniform((0.01, 0.2), rng), rng.uniform(0.1, 0.6)
    angle = np.float32(rng.choice([0, 0, np.pi / 2, np.pi / 4, rng.uniform(0, np.pi)]))
    cos, sin = (np.array([np.cos(angle), np.sin(angle)]) / period_px).astype(np.float32)
    x, y = across.astype(np.float32), np.float32(rng.uniform(1, 1.5)) * down.astype(np.float32)
    first, second = (each - np.floor(each) for each in (x * cos + y * sin, y * cos - x * sin))
    form = rng.random()
    if form < 0.55:
        solid = (first < share) | (second < share)
    elif form < 0.85:
        solid = first < 1.3 * share
    else:
        solid = (first - 0.5) ** 2 + (second - 0.5) ** 2 > (0.6 - 0.6 * share) ** 2
    meshed = _laid_over(image, _surface(image, rng), solid * np.uint8(255), rng)
    return blend(image, meshed, patch(rng, 0.6))


def _surface(image: Image, rng: _Rng) -> MatLike:
    level = rng.uniform(5, 70) if rng.random() < 0.45 else rng.uniform(70, 250)
    colour = level * np.exp(rng.normal(0, rng.choice([0, 0.1, 0.6]), 3))
    side = int(rng.choice([2, 4, 12, 40, 120]))
    mottle = 1 + rng.choice([0, 0, 0.1, 0.3]) * rng.normal(size=(side, side, rng.choice([1, 1, 3])))
    return cv2.resize((colour * mottle).clip(0, 255).astype(np.uint8), image.shape[1::-1])


def _print_on(surface: MatLike, rng: _Rng) -> None:
    ink, line_px = rng.uniform(0, 255, 3) * rng.choice([0.1, 1]), log_uniform((14, 70), rng)
    for y in np.arange(0, len(surface), line_px * rng.uniform(1, 3)):
        text = "".join(rng.choice(_LETTERS, round(2 * surface.shape[1] / line_px)))
        font, stroke_px = cv2.FONT_HERSHEY_SIMPLEX, 1 + int(line_px / 25)
        cv2.putText(surface, text, (0, int(y)), font, line_px / 36, ink.tolist(), stroke_px)


def _laid_over(image: Image, surface: MatLike, mask: MatLike, rng: _Rng) -> MatLike:
    if rng.random() < 0.5:
        sigma_px = len(image) * log_uniform((0.002, 0.02), rng)
        surface, mask = blur(surface, sigma_px), blur(mask, sigma_px)
    return blend(image, surface, mask * np.float32(min(1, rng.uniform(0.6, 3)) / 255))
