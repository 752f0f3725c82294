"""Ways in which a camera goes blind, each at any strength from harmless to total."""

from collections.abc import Callable, Sequence
from fractions import Fraction

import av
import cv2
import numpy as np
from cv2.typing import MatLike

from pedcue.messages import Reason
from pedcue.records import Floats, Image
from pedcue_trainer.detector.crop import log_uniform
from pedcue_trainer.detector.lighting import at_night, with_noise

_Rng = np.random.Generator
_MASK_SHAPE = 72, 128
_RECORDED_SHARE = 0.3  # a dashcam compresses whatever else has happened


def damaged(image: Image, before: Image, cause: Reason, horizon_px: float, rng: _Rng) -> Image:
    """`before` is the picture without whoever moves in it, whom compression spares least.

    What is drawn from `rng` never depends on the pixels, so one seed is one damage.
    """
    if cause == "compressed":
        result = _through_h264([before, image], int(rng.integers(36, 52)), rng.uniform(0.5, 1))
    else:
        result = _DAMAGES[cause](image, horizon_px, rng)
    if rng.random() < 0.5:
        result = with_noise(result, rng.uniform(0.5, 4), rng)
    if rng.random() < _RECORDED_SHARE:
        result = _through_h264([result], int(rng.integers(24, 36)), 1)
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


def _obstructed(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """Tape, mud, snow, a leaf or a hand: too near to be sharp, but not always plain."""
    level = rng.uniform(5, 70) if rng.random() < 0.65 else rng.uniform(70, 245)
    colour = level * np.exp(rng.normal(0, rng.choice([0.01, 0.2]), 3))
    side = int(rng.choice([2, 4, 12, 40]))
    mottle = 1 + rng.choice([0, 0.1, 0.3]) * rng.normal(size=(side, side, 1))
    cover = cv2.resize((colour * mottle).clip(0, 255).astype(np.uint8), image.shape[1::-1])
    return _blend(image, cover, _patch(rng) * min(1, rng.uniform(0.8, 1.6)))


def _dark(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    height, width = image.shape[:2]
    if rng.random() < 0.6:
        result = at_night(image, rng, horizon_px, log_uniform((2, 50), rng))
    else:
        result = cv2.convertScaleAbs(image, alpha=log_uniform((0.02, 0.4), rng))
    for _ in range(rng.choice([0, 0, 3, 12])):  # lit windows, signs and strip lights
        corner = rng.uniform((0, 0), (width, max(horizon_px, 1)))
        size = height * np.exp(rng.uniform(-4.5, -2, 2))
        colour = (rng.uniform(150, 255) * rng.uniform(0.7, 1, 3)).tolist()
        cv2.rectangle(result, np.append(corner, size).astype(int).tolist(), colour, cv2.FILLED)
    return with_noise(result, log_uniform((0.4, 7), rng), rng)


def _washed_out(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    colour = rng.uniform((0.9, 0.85, 0.7), 1) if rng.random() < 0.7 else np.ones(3)
    if rng.random() < 0.35:  # fog, or a misted screen
        veil = np.full_like(image, colour * rng.uniform(120, 255))
        soft = _blur(image, log_uniform((0.5, 4), rng))
        return _blend(soft, veil, _patch(rng, 0.7) * (1 - log_uniform((0.03, 0.6), rng)))
    down, across = np.indices(_MASK_SHAPE) / _MASK_SHAPE[0]
    x, y = rng.uniform(0.2, 1.6), horizon_px / len(image) + rng.normal(-0.08, 0.18)
    sun = np.exp(-((across - x) ** 2 + (down - y) ** 2) / (2 * rng.uniform(0.08, 0.55) ** 2))
    glare = (sun[..., None] * colour * rng.uniform(100, 500)).clip(0, 255).astype(np.uint8)
    return cv2.add(image, cv2.resize(glare, image.shape[1::-1]))


def _raindrops(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    """Each drop is a small lens, which shows a blurred piece of what lies around it."""
    (height, width), result = image.shape[:2], image.copy()
    largest_px = height * log_uniform((0.025, 0.11), rng)
    soft = _blur(image, largest_px * rng.uniform(0.05, 0.25))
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


def _blurred(image: Image, horizon_px: float, rng: _Rng) -> MatLike:
    sigma_px = len(image) * log_uniform((0.002, 0.04), rng)
    return _blend(image, _blur(image, sigma_px), _patch(rng, 0.35))


def _through_h264(images: Sequence[MatLike], quantiser: int, scale: float) -> MatLike:
    """The last of a few frames. The first gets twice the precision, as a still scene comes to."""
    size_px = np.array(images[0].shape[1::-1])
    width, height = (size_px * scale // 2 * 2).astype(int).tolist()
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    encoder.time_base, encoder.thread_count = Fraction(1, 30), 1
    encoder.options = {
        "qp": str(quantiser),
        "preset": "veryfast",
        "x264-params": "ipratio=2:scenecut=0",
    }
    packets = []
    for number, image in enumerate(images):
        small = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        frame = av.VideoFrame.from_ndarray(np.asarray(small, np.uint8), "rgb24")
        frame.pts = number
        packets += encoder.encode(frame)
    decoder = av.CodecContext.create("h264", "r")
    *_, last = (
        each
        for packet in [*packets, *encoder.encode(None), None]
        for each in decoder.decode(packet)
    )
    return cv2.resize(last.to_ndarray(format="rgb24"), size_px.tolist())


def _patch(rng: _Rng, whole_share: float = 0.05) -> Floats:
    """A mask: everything, a stripe, all beyond a line, or blotches."""
    if rng.random() < whole_share:
        return np.ones(_MASK_SHAPE, np.float32)
    down, across = np.indices(_MASK_SHAPE) / np.reshape(_MASK_SHAPE, (2, 1, 1)) - 0.5
    angle = rng.choice(4) * np.pi / 2 + rng.choice([0, 0.3]) * rng.normal()
    along, shape = across * np.cos(angle) + down * np.sin(angle), rng.random()
    if shape < 0.35:
        inside = np.abs(along - rng.normal(0, 0.18)) < rng.uniform(0.04, 0.33)
    elif shape < 0.65:
        inside = along > rng.uniform(-0.25, 0.35)
    else:
        coarse = rng.normal(size=rng.integers(3, 9, 2))
        field = cv2.resize(coarse, _MASK_SHAPE[::-1], interpolation=cv2.INTER_CUBIC)
        inside = field > rng.uniform(-0.4, 1.1)
    mask = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), log_uniform((0.2, 5), rng))
    return np.asarray(mask, np.float32)


def _blend(image: MatLike, other: MatLike, mask: Floats) -> MatLike:
    share = cv2.resize(mask.astype(np.float32), image.shape[1::-1])
    return cv2.blendLinear(other, image, share, 1 - share)


def _blur(image: MatLike, sigma_px: float) -> MatLike:
    side = 2 * round(sigma_px * 6**0.5) + 1  # a stack blur has this spread, at any size's cost
    return cv2.stackBlur(image, (side, side))


_DAMAGES: dict[Reason, Callable[[Image, float, _Rng], MatLike]] = {
    "misaimed": _misaimed,
    "obstructed": _obstructed,
    "dark": _dark,
    "washed_out": _washed_out,
    "raindrops": _raindrops,
    "blurred": _blurred,
}
