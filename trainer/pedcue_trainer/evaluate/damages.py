"""Fixed kinds of damage for scoring the visibility head. They share no code with its training."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from cv2.typing import MatLike

from pedcue.outputs.mp4 import Mp4Writer
from pedcue.records import Frame, Image
from pedcue.sources.video import read_video

SIZE_PX = 960, 540
_Footage = Iterable[Frame]


def _cover(image: Image, rows: slice, columns: slice) -> MatLike:
    result = image.copy()
    patch = result[rows, columns]
    seed = int(image[::50, ::50].sum())  # so that the noise differs from frame to frame
    patch[:] = np.random.default_rng(seed).integers(33, 38, (*patch.shape[:2], 1))
    return result


def _smear(image: Image) -> MatLike:
    result = image.copy()
    result[:, 340:680] = cv2.GaussianBlur(image[:, 300:720], (0, 0), 9)[:, 40:-40]
    return result


def _raindrops(image: Image) -> MatLike:
    rng, soft, result = np.random.default_rng(0), cv2.GaussianBlur(image, (0, 0), 4), image.copy()
    padded = cv2.copyMakeBorder(soft, 30, 30, 30, 30, cv2.BORDER_REFLECT)
    for x, y, radius, across, down in rng.integers(
        (0, 0, 12, 0, 0), (*SIZE_PX, 41, 61, 61), (130, 5)
    ).tolist():
        disc = cv2.circle(np.zeros(image.shape[:2], np.uint8), (x, y), radius, (1,), cv2.FILLED)
        cv2.copyTo(padded[down : down + SIZE_PX[1], across : across + SIZE_PX[0]], disc, result)
    return result


def _low_sun(image: Image) -> MatLike:
    rows, columns = (
        np.exp(-(((np.arange(side) - at) / 170) ** 2) / 2) for side, at in ((540, 290), (960, 490))
    )
    return cv2.add(image, cv2.merge([cv2.convertScaleAbs(330 * np.outer(rows, columns))] * 3))


def _lamps_in_the_dark(image: Image) -> MatLike:
    result = cv2.convertScaleAbs(image, alpha=0.06)
    for left in range(30, SIZE_PX[0], 110):
        result[180:230, left : left + 24] = 250
    return result


def _rolled(image: Image) -> MatLike:
    return cv2.warpAffine(image, cv2.getRotationMatrix2D((480, 270), 30, 1), SIZE_PX)


def _box(image: Image, corners: tuple[int, int, int, int], level: int, text: str = "") -> MatLike:
    result = cv2.rectangle(image.copy(), corners[:2], corners[2:], (level,) * 3, cv2.FILLED)
    for line, words in enumerate(text.splitlines()):
        at = corners[0] + 14, corners[1] + 50 + 45 * line
        cv2.putText(result, words, at, cv2.FONT_HERSHEY_DUPLEX, 1, (20, 20, 90), 2)
    return result


def _mesh(image: Image) -> MatLike:
    result = image.copy()
    result[np.arange(len(image)) % 12 < 4] = result[:, np.arange(image.shape[1]) % 12 < 4] = 32
    return result


def _grain(image: Image, sigma_levels: float) -> MatLike:
    rng = np.random.default_rng(int(image[::50, ::50].sum()))
    noise = rng.standard_normal(image.shape, np.float32)
    return cv2.addWeighted(image, 1, noise, sigma_levels, 0, dtype=cv2.CV_8U)


def _frost(image: Image) -> MatLike:
    """Each pixel is replaced by a random one nearby, as ice scatters light."""
    rng, places = np.random.default_rng(0), np.indices(image.shape[:2], np.float32)[::-1]
    shifts = (cv2.resize(rng.normal(0, 14, (180, 320)).astype("f4"), SIZE_PX) for _ in "xy")
    x, y = (each + shift for each, shift in zip(places, shifts, strict=True))
    scattered = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return cv2.convertScaleAbs(scattered, alpha=0.8, beta=45)


def _cracked(image: Image) -> MatLike:
    rng, result = np.random.default_rng(0), image.copy()
    for angle in rng.uniform(0, 2 * np.pi, 110):
        steps = np.exp(1j * (angle + rng.normal(0, 0.3, 14))) * rng.uniform(5, 40, 14)
        line = 500 + 330j + steps.cumsum()
        points = np.column_stack([line.real, line.imag]).astype(np.int32)
        cv2.polylines(result, [points], False, (225, 230, 235), 2)
    return result


def _mosaic(image: Image) -> MatLike:
    small = cv2.resize(image, (48, 27), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, SIZE_PX, interpolation=cv2.INTER_NEAREST)


def _torn(image: Image) -> MatLike:
    """A failing cable: each few rows slide sideways."""
    shifts = np.random.default_rng(int(image[::50, ::50].sum())).integers(-45, 46, 135)
    strips = zip(np.array_split(image, len(shifts)), shifts, strict=True)
    return np.vstack([np.roll(strip, shift, axis=1) for strip, shift in strips])


def _splashed(image: Image) -> MatLike:
    """Hundreds of specks of mud or slush."""
    rng, result = np.random.default_rng(0), image.copy()
    for x, y, radius, level in rng.integers((0, 0, 2, 50), (*SIZE_PX, 12, 130), (2200, 4)).tolist():
        cv2.circle(result, (x, y), radius, (level, level * 0.85, level * 0.65), cv2.FILLED)
    return result


def _blizzard(image: Image) -> MatLike:
    rng = np.random.default_rng(int(image[::50, ::50].sum()))
    result = cv2.convertScaleAbs(image, alpha=0.6, beta=70)
    for x, y, length in rng.integers((0, 0, 4), (*SIZE_PX, 22), (4000, 3)).tolist():
        cv2.line(result, (x, y), (x + length // 2, y + length), (235, 235, 240), 2)
    return result


def _reflected(image: Image) -> MatLike:
    """The glass reflects a sunlit dashboard. The picture's own lower part plays the dashboard."""
    dashboard = cv2.resize(image[:330:-1], SIZE_PX)
    return cv2.addWeighted(image, 0.3, dashboard, 1.1, 0)


def _every_second_black(frames: _Footage) -> Iterator[Frame]:
    return (replace(each, image=each.image * np.uint8(each.index % 2)) for each in frames)


def _each(damage: Callable[[Image], MatLike]) -> Callable[[_Footage], _Footage]:
    return lambda frames: (
        replace(frame, image=np.ascontiguousarray(damage(frame.image), np.uint8))
        for frame in frames
    )


def encoded(frames: _Footage, crf: int) -> Iterator[Frame]:
    with TemporaryDirectory() as folder:
        with Mp4Writer(path := Path(folder, "encoded.mp4"), crf=crf) as writer:
            for frame in frames:
                writer.write(frame.image, frame.t_s)
        yield from read_video(path)


def scaled(frames: _Footage) -> list[Frame]:
    """At the size that the damages are drawn for."""
    return list(_each(partial(cv2.resize, dsize=SIZE_PX, interpolation=cv2.INTER_AREA))(frames))


DAMAGES: dict[str, Callable[[_Footage], _Footage]] = {
    "middle third covered": _each(partial(_cover, rows=np.s_[:], columns=np.s_[350:670])),
    "middle half covered": _each(partial(_cover, rows=np.s_[:], columns=np.s_[240:720])),
    "lower half covered": _each(partial(_cover, rows=np.s_[270:], columns=np.s_[:])),
    "smear": _each(_smear),
    "raindrops": _each(_raindrops),
    "low sun": _each(_low_sun),
    "lamps in the dark": _each(_lamps_in_the_dark),
    "upside down": _each(lambda image: image[::-1, ::-1]),
    "on its side": _each(np.rot90),
    "rolled": _each(_rolled),
    "aimed at the bonnet": _each(lambda image: image[400:540, 355:605]),
    "ruinous compression": partial(encoded, crf=51),
    "permit": _each(partial(_box, corners=(420, 240, 620, 440), level=238, text="PERMIT\nZone 4")),
    "mount": _each(partial(_box, corners=(430, 290, 590, 410), level=24)),
    "strip at the horizon": _each(partial(_box, corners=(0, 305, 960, 375), level=80)),
    "sideways smear": _each(partial(cv2.blur, ksize=(29, 3))),
    "mesh": _each(_mesh),
    "every second frame black": _every_second_black,
    "frost": _each(_frost),
    "mosaic": _each(_mosaic),
    "torn rows": _each(_torn),
    # Training never draws these kinds, so they show how the head generalises.
    "unseen: cracked glass": _each(_cracked),
    "unseen: splashes": _each(_splashed),
    "unseen: blizzard": _each(_blizzard),
    "unseen: reflection": _each(_reflected),
    "unseen: negative": _each(cv2.bitwise_not),
}

CONDITIONS: dict[str, Callable[[Image], MatLike]] = {
    "dark": lambda image: _grain(np.asarray(image // 4), 4),
    "blurred": lambda image: cv2.GaussianBlur(image, (0, 0), len(image) / 360),
    "washed-out": partial(cv2.convertScaleAbs, alpha=0.4, beta=150),
}
"""Milder, and for frames of any size: people should still be found."""


def spoiled(frames: _Footage, condition: str | None) -> _Footage:
    return _each(CONDITIONS[condition])(frames) if condition else frames
