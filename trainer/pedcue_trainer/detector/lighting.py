"""Makes a crop look as if another camera took it, in other light and weather."""

import cv2
import numpy as np
from cv2.typing import MatLike

from pedcue.records import Image
from pedcue_trainer.detector.crop import log_uniform

CONDITIONS = ("dark", "blurred", "washed-out")

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]
_LUMA = np.array([[0.299, 0.587, 0.114]] * 3)
_NOISE_SIDE_PX = 512
_NOISE_SIGMA = 32
_NOISE = np.random.default_rng(0).normal(0, _NOISE_SIGMA, (_NOISE_SIDE_PX,) * 2 + (3,)).astype("i1")
# White, warm, sodium, tail light and green signal.
_LAMP_COLOURS = np.array(
    [(1, 1, 1), (1, 0.9, 0.7), (1, 0.7, 0.35), (1, 0.2, 0.12), (0.3, 1, 0.75)], np.float32
)
_GLOW_RADII = np.hypot(*np.mgrid[-1:1:64j, -1:1:64j]).astype(np.float32)
_GLOW = (0.012 / (0.004 + _GLOW_RADII**2) * (1 - _GLOW_RADII).clip(0))[..., None]
_GLOWS = [(255 * _GLOW * colour).clip(0, 255).astype(np.uint8) for colour in _LAMP_COLOURS]
_NIGHT_SHARE = 0.22
_NIGHT_LEVELS = (18, 75)
_INFRARED_SHARE = 0.1
_BACKLIT_SHARE = 0.15


def relight(image: Image, rng: np.random.Generator, horizon_px: float | None = None) -> Image:
    saturation = rng.uniform(0.4, 1.4) if rng.random() < 0.95 else 0.0
    colours = saturation * np.eye(3) + (1 - saturation) * _LUMA
    if rng.random() < 0.1:
        colours = colours[rng.permutation(3)]
    result = cv2.transform(image, colours)

    is_night = rng.random() < _NIGHT_SHARE
    if is_night:
        result = at_night(_filtered(result, rng), rng, horizon_px, rng.uniform(*_NIGHT_LEVELS))
    else:
        result = by_day(result, rng, horizon_px)
    if rng.random() < (0.4 if is_night else 0.2):
        result = cv2.GaussianBlur(result, (5, 5), rng.uniform(0.45, 1.2))
    elif rng.random() < 0.1:
        result = cv2.blur(result, (int(rng.choice([3, 5])), 1))
    if rng.random() < (0.6 if is_night else 0.15):
        result = with_noise(result, rng.uniform(0.7, 5), rng)
    if rng.random() < 0.25:
        quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))
        encoded = cv2.imencode(".jpg", result, quality)[1]
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.uint8)
    return np.asarray(result, np.uint8)


def by_day(image: MatLike, rng: np.random.Generator, horizon_px: float | None) -> MatLike:
    image = _filtered(image, rng)
    if rng.random() < _BACKLIT_SHARE:
        image = _against_the_light(image, rng, horizon_px)
    black, white, weather = rng.uniform(-0.05, 0.1), rng.uniform(0.7, 1.25), rng.random()
    if weather < 0.15:  # dusk, or a street in shade under a bright sky
        black, white = rng.uniform(0, 0.06), rng.uniform(0.33, 0.65)
    elif weather < 0.27:  # haze, or sun on a dirty windscreen
        black, white = rng.uniform(0.15, 0.45), rng.uniform(0.85, 1.3)
    gamma = np.exp(rng.uniform(-0.4, 0.5))
    curve = black + (white * rng.uniform(0.9, 1.1, 3) - black) * _LEVELS**gamma
    return cv2.LUT(image, (255 * curve).clip(0, 255).astype(np.uint8)[:, None])


def at_night(
    image: MatLike, rng: np.random.Generator, horizon_px: float | None, level: float
) -> MatLike:
    """Pools of coloured light under a dark sky, and the lamps that throw them.

    `level` is about the mean grey level of what is lit.
    """
    height, width = image.shape[:2]
    grid = 8, max(3, width // 48)
    pools = np.exp(rng.normal(0, 0.55, (grid[0] // 2, grid[1], 1))).repeat(2, axis=0)
    pools = pools * (_LAMP_COLOURS[rng.integers(3, size=grid)] + _LAMP_COLOURS[rng.integers(3)]) / 2
    if horizon_px is not None:
        above = (horizon_px - (np.arange(grid[0]) + 0.5) * height / grid[0]) / 24
        pools *= 0.5 ** above.clip(0, 2.5)[:, None, None]
    exposure = min(1, level / (cv2.mean(image)[1] + 1))
    light = (128 * exposure * pools).clip(0, 255).astype(np.uint8)
    result = cv2.multiply(image, cv2.resize(light, (width, height)), scale=1 / 128)
    curve = rng.uniform(0, 0.05) + _LEVELS ** rng.uniform(0.9, 1.2) * rng.uniform(1, 1.3)
    result = cv2.LUT(result, (255 * curve).clip(0, 255).astype(np.uint8))
    lamps_at_px = 0.4 * height if horizon_px is None else horizon_px - 10
    for _ in range(rng.poisson(width / 40)):
        x, y = rng.integers(width), round(rng.normal(lamps_at_px, 0.2 * height))
        across = int(5 * np.exp(rng.uniform(0, 2.2)))
        down = across * (3 if rng.random() < 0.2 else 1)  # a reflection in a wet road
        glow = cv2.resize(_GLOWS[rng.integers(len(_GLOWS))], (2 * across, 2 * down))
        glow = glow[max(down - y, 0) :, max(across - x, 0) :]
        lit = result[max(y - down, 0) : max(y + down, 0), max(x - across, 0) : x + across]
        if lit.size:
            lit[:] = cv2.add(lit, glow[: len(lit), : lit.shape[1]])
    return result


def _against_the_light(
    image: MatLike, rng: np.random.Generator, horizon_px: float | None
) -> MatLike:
    """The camera exposes for the sky, and leaves the street dark."""
    height, width = image.shape[:2]
    skyline = (rng.uniform(0, 0.5) if horizon_px is None else horizon_px / height) - rng.uniform(
        0, 0.3
    )
    down = np.linspace(0, 1, 16)[:, None] + rng.normal(0, 0.06, 4)
    sky = np.clip((skyline - down) / rng.uniform(0.05, 0.3) + 0.5, 0, 1)
    gain = rng.uniform(1, 1.5) * sky + log_uniform((0.22, 0.6), rng) * (1 - sky)
    light = (128 * gain[..., None].repeat(3, axis=2)).astype(np.uint8)
    return cv2.multiply(image, cv2.resize(light, (width, height)), scale=1 / 128)


def _filtered(image: MatLike, rng: np.random.Generator) -> MatLike:
    """Leaves and dark cloth reflect infrared, which a camera with no filter shows as magenta."""
    if rng.random() >= _INFRARED_SHARE:
        return image
    leaves = cv2.transform(image, np.array([[-1.0, 2.5, -1.5]]) * rng.uniform(0.5, 2))
    infrared = np.array([1, rng.uniform(0.45, 0.85), rng.uniform(0.5, 1.05)])
    share = rng.uniform(0.3, 0.8)
    mixing = (1 - share) * np.eye(3) + share * infrared[:, None] * _LUMA * 1.15
    both = cv2.merge([image, leaves])
    return cv2.transform(both, np.column_stack([mixing, infrared]))


def with_noise(image: MatLike, sigma_levels: float, rng: np.random.Generator) -> MatLike:
    rows, columns = (np.arange(side) + rng.integers(_NOISE_SIDE_PX) for side in image.shape[:2])
    noise = _NOISE.take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")
    return cv2.addWeighted(image, 1, noise, sigma_levels / _NOISE_SIGMA, 0, dtype=cv2.CV_8U)


def spoil(image: Image, condition: str, seed: int) -> Image:
    """A whole frame under one of CONDITIONS, at a fixed strength, for measuring."""
    if condition == "blurred":
        result = cv2.GaussianBlur(image, (0, 0), len(image) / 360)
    elif condition == "washed-out":
        result = cv2.convertScaleAbs(image, alpha=0.4, beta=150)
    else:
        result = with_noise(cv2.convertScaleAbs(image, alpha=0.25), 4, np.random.default_rng(seed))
    return np.asarray(result, np.uint8)
