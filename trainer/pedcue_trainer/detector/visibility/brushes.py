"""What the damages are painted with: masks, blur, noise and compression."""

from collections.abc import Sequence
from fractions import Fraction

import av
import cv2
import numpy as np
from cv2.typing import MatLike

from pedcue.records import Floats
from pedcue_trainer.detector.augment.plan import log_uniform

_Rng = np.random.Generator
MASK_SHAPE = 72, 128
_NOISE_SIDE_PX = 512
_NOISE_SIGMA = 32
_NOISE = np.random.default_rng(0).normal(0, _NOISE_SIGMA, (_NOISE_SIDE_PX,) * 2 + (3,)).astype("i1")


def patch(rng: _Rng, whole_share: float = 0.05) -> Floats:
    """A mask: everything, a stripe, all beyond a line, or blotches."""
    if rng.random() < whole_share:
        return np.ones(MASK_SHAPE, np.float32)
    down, across = np.indices(MASK_SHAPE) / np.reshape(MASK_SHAPE, (2, 1, 1)) - 0.5
    angle = rng.choice(4) * np.pi / 2 + rng.choice([0, 0.3]) * rng.normal()
    along, shape = across * np.cos(angle) + down * np.sin(angle), rng.random()
    if shape < 0.35:
        inside = np.abs(along - rng.normal(0, 0.18)) < rng.uniform(0.04, 0.33)
    elif shape < 0.65:
        inside = along > rng.uniform(-0.25, 0.35)
    else:
        coarse = rng.normal(size=rng.integers(3, 9, 2))
        field = cv2.resize(coarse, MASK_SHAPE[::-1], interpolation=cv2.INTER_CUBIC)
        inside = field > rng.uniform(-0.4, 1.1)
    mask = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), log_uniform((0.2, 5), rng))
    return np.asarray(mask, np.float32)


def blend(image: MatLike, other: MatLike, mask: Floats) -> MatLike:
    share = cv2.resize(mask.astype(np.float32), image.shape[1::-1])
    return cv2.blendLinear(other, image, share, 1 - share)


def blur(image: MatLike, sigma_px: float) -> MatLike:
    side = 2 * round(sigma_px * 6**0.5) + 1  # a stack blur costs the same at any size
    return cv2.stackBlur(image, (side, side))


def with_noise(image: MatLike, sigma_levels: float, rng: _Rng) -> MatLike:
    rows, columns = (np.arange(side) + rng.integers(_NOISE_SIDE_PX) for side in image.shape[:2])
    noise = _NOISE.take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")
    return cv2.addWeighted(image, 1, noise, sigma_levels / _NOISE_SIGMA, 0, dtype=cv2.CV_8U)


def through_h264(images: Sequence[MatLike], quantiser: int, scale: float) -> MatLike:
    """Encodes a few frames, and decodes the last.

    The first is encoded twice as finely, since a still scene gains detail over many frames.
    """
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
