"""Ways in which a camera goes blind, each at any strength from harmless to total.

Do not add the kinds that `evaluate/damages.py` marks as unseen: they test generalisation.
"""

from collections.abc import Callable

import cv2
import numpy as np
from cv2.typing import MatLike

from pedcue.messages import PathUnreadable
from pedcue.records import Image
from pedcue_trainer.detector.augment.plan import log_uniform
from pedcue_trainer.detector.visibility import covers
from pedcue_trainer.detector.visibility.brushes import (
    MASK_SHAPE,
    blend,
    blur,
    patch,
    through_h264,
    with_noise,
)

_Rng = np.random.Generator
_Damage = Callable[[Image, float, _Rng], MatLike]
_ENCODED_SHARE = 0.6
_RECORDED_SHARE = 0.15  # a dashcam also compresses a picture that is damaged already
# White, warm, sodium, tail light and green signal.
_LAMP_COLOURS = np.array(
    [(1, 1, 1), (1, 0.9, 0.7), (1, 0.7, 0.35), (1, 0.2, 0.12), (0.3, 1, 0.75)], np.float32
)
_GLOW_RADII = np.hypot(*np.mgrid[-1:1:64j, -1:1:64j]).astype(np.float32)
_GLOW = (0.012 / (0.004 + _GLOW_RADII**2) * (1 - _GLOW_RADII).clip(0))[..., None]
_GLOWS = [(255 * _GLOW * colour).clip(0, 255).astype(np.uint8) for colour in _LAMP_COLOURS]


def damaged(
    image: Image, before: Image, cause: PathUnreadable, horizon_px: float, rng: _Rng
) -> Image:
    """`before` is the previous frame, without the people. Compression harms what moves the most.

    What is drawn from `rng` never depends on the pixels, so one seed always gives one damage.
    """
    if cause == "compressed" and rng.random() < _ENCODED_SHARE:
        result = through_h264([before, image], int(rng.integers(36, 52)), rng.uniform(0.5, 1))
    else:
        kinds = _DAMAGES[cause]
        result = kinds[rng.integers(len(kinds))](image, horizon_px, rng)
    if rng.random() < 0.4:
        result = with_noise(result, rng.uniform(0.5, 4), rng)
    if rng.random() < _RECORDED_SHARE:
        result = through_h264([result], int(rng.integers(24, 36)), 1)
    return np.asarray(result, np.uint8)


def _misaimed(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    (height, width), way = image.shape[:2], rng.random()
    if way < 0.15:  # on its side, and so taller than wide
        upright = round(width * rng.uniform(0.5, 0.8)), width
        return cv2.resize(np.rot90(image, rng.choice([1, 3])), upright)
    if way < 0.68:
        angle_deg = rng.choice([180, 180, 90, rng.uniform(18, 50), rng.uniform(18, 180)])
        angle_deg = (angle_deg + rng.normal(0, 2)) * rng.choice([-1, 1])
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle_deg, rng.uniform(1, 1.9))
        border = rng.choice([cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT])
        return cv2.warpAffine(image, matrix, (width, height), borderMode=int(border))
    # Only what lies well below the horizon, or above it.
    first, last = (
        (horizon_px + 0.08 * height, height) if way < 0.88 else (0, horizon_px - 0.1 * height)
    )
    rows = int(np.clip((last - first) * rng.uniform(0.6, 1), 0.1 * height, 0.6 * height))
    top = int(np.clip(rng.uniform(first, max(last - rows, first)), 0, height - rows))
    columns = int(min(rows / height * rng.uniform(1, 2), 1) * width)
    left = rng.integers(width - columns + 1)
    return cv2.resize(image[top : top + rows, left : left + columns], (width, height))


def _dark(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    height, width = image.shape[:2]
    if rng.random() < 0.6:
        result = _at_night(image, horizon_px, log_uniform((2, 50), rng), rng)
    else:
        result = cv2.convertScaleAbs(image, alpha=log_uniform((0.02, 0.4), rng))
    for _ in range(rng.choice([0, 0, 3, 12])):  # lit windows, signs and strip lights
        corner = rng.uniform((0, 0), (width, max(horizon_px, 1)))
        size = height * np.exp(rng.uniform(-4.5, -2, 2))
        colour = (rng.uniform(150, 255) * rng.uniform(0.7, 1, 3)).tolist()
        cv2.rectangle(result, np.append(corner, size).astype(int).tolist(), colour, cv2.FILLED)
    return with_noise(result, log_uniform((0.4, 7), rng), rng)


def _at_night(image: Image, horizon_px: float, level: float, rng: _Rng) -> MatLike:
    """Pools of coloured light under a dark sky, and the lamps that throw them.

    `level` is about the mean grey level of what is lit.
    """
    height, width = image.shape[:2]
    grid = 8, max(3, width // 48)
    pools = np.exp(rng.normal(0, 0.55, (grid[0] // 2, grid[1], 1))).repeat(2, axis=0)
    pools = pools * (_LAMP_COLOURS[rng.integers(3, size=grid)] + _LAMP_COLOURS[rng.integers(3)]) / 2
    above = (horizon_px - (np.arange(grid[0]) + 0.5) * height / grid[0]) / 24
    pools *= 0.5 ** above.clip(0, 2.5)[:, None, None]
    exposure = min(1, level / (cv2.mean(image)[1] + 1))
    light = (128 * exposure * pools).clip(0, 255).astype(np.uint8)
    result = cv2.multiply(image, cv2.resize(light, (width, height)), scale=1 / 128)
    for _ in range(rng.poisson(width / 40)):
        x, y = rng.integers(width), round(rng.normal(horizon_px - 10, 0.2 * height))
        across = int(5 * np.exp(rng.uniform(0, 2.2)))
        down = across * (3 if rng.random() < 0.2 else 1)  # a reflection in a wet road
        glow = cv2.resize(_GLOWS[rng.integers(len(_GLOWS))], (2 * across, 2 * down))
        glow = glow[max(down - y, 0) :, max(across - x, 0) :]
        lit = result[max(y - down, 0) : max(y + down, 0), max(x - across, 0) : x + across]
        if lit.size:
            lit[:] = cv2.add(lit, glow[: len(lit), : lit.shape[1]])
    return result


def _grainy(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """A sensor at its highest gain, whose grain may be coarser than a pixel."""
    height, width = image.shape[:2]
    grain_px, sigma = log_uniform((1, 5), rng), log_uniform((10, 110), rng)
    grey = np.full((round(height / grain_px), round(width / grain_px), 3), 128, np.uint8)
    noise = with_noise(grey, sigma, rng)
    if rng.random() < 0.5:
        noise = noise[..., :1].repeat(3, axis=2)
    gain = rng.uniform(0.3, 1)
    return cv2.addWeighted(
        image, gain, cv2.resize(noise, (width, height)), 1, -128 * rng.uniform(0.7, 1)
    )


def _washed_out(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    colour = rng.uniform((0.9, 0.85, 0.7), 1) if rng.random() < 0.7 else np.ones(3)
    if rng.random() < 0.35:  # fog, or a misted screen
        veil = np.full_like(image, colour * rng.uniform(120, 255))
        soft = blur(image, log_uniform((0.5, 4), rng))
        return blend(soft, veil, patch(rng, 0.7) * (1 - log_uniform((0.03, 0.6), rng)))
    down, across = np.indices(MASK_SHAPE) / MASK_SHAPE[0]
    x, y = rng.uniform(0.2, 1.6), horizon_px / len(image) + rng.normal(-0.08, 0.18)
    sun = np.exp(-((across - x) ** 2 + (down - y) ** 2) / (2 * rng.uniform(0.08, 0.55) ** 2))
    glare = (sun[..., None] * colour * rng.uniform(100, 500)).clip(0, 255).astype(np.uint8)
    return cv2.add(image, cv2.resize(glare, image.shape[1::-1]))


def _badly_exposed(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """Highlights burn out, or all contrast is gone."""
    if rng.random() < 0.5:
        gain, offset = log_uniform((1.3, 7), rng), rng.uniform(0, 150)
    else:
        gain = log_uniform((0.03, 0.5), rng)
        offset = rng.uniform(30, 255 * (1 - gain))
    return cv2.convertScaleAbs(image, alpha=gain, beta=offset)


def _raindrops(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """Each drop is a small lens, which shows a blurred piece of what lies around it."""
    (height, width), result = image.shape[:2], image.copy()
    largest_px = height * log_uniform((0.025, 0.11), rng)
    soft = blur(image, largest_px * rng.uniform(0.05, 0.25))
    count = int(log_uniform((0.05, 1.5), rng) * height * width / (1.4 * largest_px**2))
    inverts, gain = rng.random() < 0.5, rng.uniform(0.95, 1.2)
    for x, y, share, *shift in rng.random((min(count, 600), 5)):
        radius = round(largest_px * (0.3 + 0.7 * share))
        side, limits = 2 * radius, np.array([width, height]) - 2 * radius
        left, top = at = (limits * (x, y)).astype(int)
        x_from, y_from = (at + (np.array(shift) - 0.5) * 2.5 * radius).clip(0, limits).astype(int)
        seen = soft[y_from : y_from + side, x_from : x_from + side]
        seen = cv2.convertScaleAbs(seen[::-1] if inverts else seen, alpha=gain)
        disc = cv2.circle(np.zeros((side, side), np.uint8), (radius, radius), radius, (1,), -1)
        cv2.copyTo(seen, disc, result[top : top + side, left : left + side])
    return result


def _out_of_focus(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    sigma_px = len(image) * log_uniform((0.002, 0.04), rng)
    return blend(image, blur(image, sigma_px), patch(rng, 0.35))


def _smeared(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """Blurs in one direction, as a wiper's streaks or shaking do."""
    length_px = len(image) * log_uniform((0.012, 0.2), rng)
    angle = rng.choice([0, 0, np.pi / 2, rng.uniform(0, np.pi)])
    result: MatLike = image
    # Each step averages the picture with itself moved twice as far as in the step before.
    for step_px in length_px / 2.0 ** np.arange(1, max(np.log2(length_px), 2)):
        x, y = round(step_px * np.cos(angle)), round(step_px * np.sin(angle))
        moved = np.roll(result, (y, x), axis=(0, 1))
        result = cv2.addWeighted(result, 0.5, moved, 0.5, 0)
        result = np.roll(result, (-y // 2, -x // 2), axis=(0, 1))
    return blend(image, result, patch(rng, 0.6))


def _displaced(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """Shifts pixels at random, as ice, running water or a failing cable does."""
    (height, width), grain_px = image.shape[:2], log_uniform((1.5, 50), rng)
    rows, columns = round(height / grain_px + 1), round(width / grain_px + 1)
    rows, columns = [(rows, columns), (rows, columns), (rows, 1), (1, columns)][rng.integers(4)]
    reach_px = height * log_uniform((0.005, 0.1), rng)
    shifts = (rng.normal(0, 1, (rows, columns, 2)) * reach_px).astype(np.float32)
    between = int(rng.choice([cv2.INTER_NEAREST, cv2.INTER_LINEAR]))
    shifts[..., 1] *= rng.random() < 0.7
    places = cv2.resize(shifts, (width, height), interpolation=between)
    places += np.indices((width, height), np.float32).T
    x, y = cv2.split(places)
    result = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return blend(image, result, patch(rng, 0.7))


def _coarse(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """Far too few pixels, enlarged again."""
    shrink = 1 / max(len(image) * log_uniform((0.006, 0.08), rng), 1)
    small = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    blocks = cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return blend(image, blocks, patch(rng, 0.7))


_DAMAGES: dict[PathUnreadable, tuple[_Damage, ...]] = {
    "misaimed": (_misaimed,),
    "obstructed": (covers.near_thing, covers.sticker, covers.sticker, covers.lattice),
    "dark": (_dark, _dark, _dark, _grainy),
    "washed_out": (_washed_out, _washed_out, _badly_exposed),
    "raindrops": (_raindrops,),
    "blurred": (_out_of_focus, _smeared, _displaced),
    "compressed": (_coarse,),
}
