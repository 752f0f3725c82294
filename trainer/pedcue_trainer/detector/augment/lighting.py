"""Makes crops look as if another camera took them, in other light and weather.

Images are [crops, 3, height, width], from 0 to 1, on any device.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_Rng = np.random.Generator
_DARK_LEVEL = 0.22  # such pictures are not darkened again


def relit(images: Tensor, rng: _Rng) -> Tensor:
    """Changes `images` in place."""
    for share, effect in _EFFECTS:
        if len(rows := np.flatnonzero(rng.random(len(images)) < share)):
            images[rows] = effect(images[rows], rng)
    return images.clamp_(0, 1)


def _each(images: Tensor, rng: _Rng, low: object, high: object, depth: int = 1) -> Tensor:
    """A number for each crop, or with a `depth` of 3 for each of its channels."""
    drawn = rng.uniform(np.asarray(low), np.asarray(high), (len(images), depth))
    return images.new_tensor(drawn)[..., None, None]


def _patches(images: Tensor, rng: _Rng, depth: int, rows: int, columns: int) -> Tensor:
    """Normal noise that changes smoothly over each crop."""
    coarse = images.new_tensor(rng.normal(size=(len(images), depth, rows, columns)))
    return functional.interpolate(coarse, images.shape[2:], mode="bilinear")


def _level(images: Tensor) -> Tensor:
    return images.mean((1, 2, 3), keepdim=True)


def _saturated(images: Tensor, rng: _Rng) -> Tensor:
    saturation = _each(images, rng, 0.4, 1.4) * (_each(images, rng, 0, 1) > 0.06)
    return images.mean(1, keepdim=True).lerp(images, saturation)


def _infrared(images: Tensor, rng: _Rng) -> Tensor:
    """Leaves and dark cloth reflect infrared, which a camera with no filter shows as magenta."""
    red, green, blue = images.split(1, dim=1)
    leaves = (2.5 * green - red - 1.5 * blue).clamp(min=0)
    tint = _each(images, rng, (1, 0.45, 0.5), (1.1, 0.85, 1.05), 3)
    glow = (1.15 * images.mean(1, keepdim=True) + leaves) * tint
    return images.lerp(glow, _each(images, rng, 0.3, 0.9))


def _at_night(images: Tensor, rng: _Rng) -> Tensor:
    pools = (0.5 * _patches(images, rng, 1, 4, 7) + 0.12 * _patches(images, rng, 3, 3, 5)).exp()
    lamps = _each(images, rng, (1, 0.85, 0.5), (1.2, 1, 1), 3)
    exposure = (_each(images, rng, 0.08, 0.28) / _level(images).clamp(min=0.1)).clamp(max=1)
    return torch.where(_level(images) > _DARK_LEVEL, images * pools * lamps * exposure, images)


def _shaded(images: Tensor, rng: _Rng) -> Tensor:
    return images * (0.35 * _patches(images, rng, 1, 3, 4)).exp()


def _backlit(images: Tensor, rng: _Rng) -> Tensor:
    """The camera exposes for a bright sky, and leaves the street dark."""
    skyward = (images.mean(1, keepdim=True) / (2 * _level(images) + 1e-3)).clamp(max=1) ** 3
    gain = _each(images, rng, 0.25, 0.6).lerp(_each(images, rng, 1, 1.4), skyward)
    return torch.where(_level(images) > _DARK_LEVEL, images * gain, images)


def _toned(images: Tensor, rng: _Rng) -> Tensor:
    """Another tone curve and white balance; now and then haze, or dusk."""
    weather, is_bright = _each(images, rng, 0, 1), _level(images) > _DARK_LEVEL
    black = _each(images, rng, -0.05, 0.08) * (0.3 + 0.7 * is_bright)
    black = torch.where(weather < 0.12, _each(images, rng, 0.12, 0.4), black)
    dusk, usual = _each(images, rng, 0.35, 0.65), _each(images, rng, 0.75, 1.25)
    white = torch.where((weather > 0.88) & is_bright, dusk, usual) * _each(images, rng, 0.9, 1.1, 3)
    gamma = _each(images, rng, -0.4, 0.4).exp()
    return black + (white - black) * (images.clamp(1e-4, 2).log() * gamma).exp()


def _glaring(images: Tensor, rng: _Rng) -> Tensor:
    colour = _each(images, rng, 0.2, 0.9) * _each(images, rng, 0.6, 1, 3)
    return images + colour * (_patches(images, rng, 1, 5, 9) - 0.8).clamp(min=0)


def _softened_or_sharpened(images: Tensor, rng: _Rng) -> Tensor:
    blurred = functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
    return images.lerp(blurred, _each(images, rng, -1, 1))


def _noisy(images: Tensor, rng: _Rng) -> Tensor:
    generator = torch.Generator(images.device).manual_seed(int(rng.integers(1 << 62)))
    noise = torch.randn(images.shape, generator=generator, device=images.device)
    return images + noise * _each(images, rng, 0.003, 0.025)


# In order, each with the share of crops that get it.
_EFFECTS: tuple[tuple[float, Callable[[Tensor, _Rng], Tensor]], ...] = (
    (1.0, _saturated),
    (0.06, lambda images, _: images.roll(1, 1)),
    (0.1, _infrared),
    (0.1, _backlit),
    (0.12, _at_night),
    (0.22, _shaded),
    (1.0, _toned),
    (0.1, _glaring),
    (0.5, _softened_or_sharpened),
    (0.25, _noisy),
)
