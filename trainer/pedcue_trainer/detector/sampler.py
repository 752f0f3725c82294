"""Draws training crops: collages of photos, and streets with people pasted in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pedcue.records import Floats
from pedcue_trainer.detector.crop import SQUEEZE, Crop, log_uniform
from pedcue_trainer.detector.lighting import relight
from pedcue_trainer.detector.material import STREET_PHOTOS, Material
from pedcue_trainer.detector.pasting import paste_walkers
from pedcue_trainer.detector.pictures import Picture

_NARROWEST_PANE_PX = 32
_STREET_HEIGHT_PX = (280, 640)
_MOST_ZOOM = 1.9
_MISTAKE_SHARE = 0.2
_PADDED_SHARE = 0.06


class Subject(NamedTuple):
    picture: Picture
    box: Floats

    @property
    def middle_px(self) -> Floats:
        return (self.box[:2] + self.box[2:]) / 2

    @property
    def height_px(self) -> float:
        return float(self.box[3] - self.box[1])


class _Subjects:
    """Draws a person by weight, or else something that the network has taken for one."""

    def __init__(self, pictures: Sequence[Picture], mistakes: Sequence[Subject]) -> None:
        self._people = [Subject(picture, box) for picture in pictures for box in picture.people]
        self._cumulative = np.cumsum(np.concatenate([each.weights for each in pictures]))
        ours = set(map(id, pictures))
        self._mistakes = [each for each in mistakes if id(each.picture) in ours]

    def draw(self, rng: np.random.Generator) -> Subject:
        if self._mistakes and rng.random() < _MISTAKE_SHARE:
            return self._mistakes[int(rng.integers(len(self._mistakes)))]
        return self._people[self._cumulative.searchsorted(rng.random() * self._cumulative[-1])]


class CropSampler:
    """`shape` is a height and a width; `heights_px` bounds the heights of a crop's subjects."""

    def __init__(
        self, material: Material, street_share: float, mistakes: Sequence[Subject] = ()
    ) -> None:
        self.cutouts, self._street_share = material.cutouts, street_share
        self._drives = list(material.drives.values())
        # A long drive shows more places than a short one, but not in proportion.
        weights = np.array([len(drive) for drive in self._drives]) ** np.where(
            np.array(list(material.drives)) == STREET_PHOTOS, 0.85, 0.65
        )
        self._drive_shares = weights / weights.sum()
        self._in_photos = _Subjects(material.photos, mistakes)
        self._in_streets = _Subjects(material.streets, mistakes)

    def far(
        self, shape: tuple[int, int], heights_px: tuple[float, float], rng: np.random.Generator
    ) -> Crop:
        """Part of a picture, as large as the band shows it."""
        if rng.random() >= self._street_share:
            return self._collage(shape, heights_px, rng)
        if rng.random() < 0.55:
            picture, _ = subject = self._in_streets.draw(rng)
            focus, scale = subject.middle_px, log_uniform(heights_px, rng) / subject.height_px
            scale = np.clip(scale, *(np.array([220, 900]) / picture.size_px[1]))
        else:
            picture = self._any_street(rng)
            focus = picture.size_px * (rng.random(), rng.normal(0.6, 0.12))
            scale = log_uniform(_STREET_HEIGHT_PX, rng) / picture.size_px[1]
        crop = Crop.blank(shape)
        crop.place(np.zeros(2), crop.size_px, picture, focus, _squeezed(scale, rng), rng)
        return self._populated(crop, heights_px, rng.choice([0, 0, 1, 2, 3]), rng)

    def near(
        self, shape: tuple[int, int], heights_px: tuple[float, float], rng: np.random.Generator
    ) -> Crop:
        """A whole frame, as small as the network sees it."""
        if rng.random() >= max(self._street_share, 0.5):
            return self._collage(shape, heights_px, rng)
        filled = np.ones(2)
        if rng.random() < _PADDED_SHARE:  # as frames of another shape are
            filled[rng.integers(2)] = rng.uniform(0.55, 1)
        crop = self.frame(shape, rng, filled=filled)
        return self._populated(crop, heights_px, rng.choice(5), rng)

    def frame(
        self,
        shape: tuple[int, int],
        rng: np.random.Generator,
        *,
        of_photo: bool = False,
        filled: Floats | float = 1.0,
    ) -> Crop:
        """A street as another lens, aimed higher or lower, would show it, in its own light.

        `filled` is the share of the width and of the height that is not padding.
        """
        picture = self._in_photos.draw(rng).picture if of_photo else self._any_street(rng)
        crop = Crop.blank(shape)
        room = crop.size_px * filled
        scale = _squeezed(1.0, rng)
        scale *= (room / picture.size_px / scale).max() * _MOST_ZOOM ** (rng.random() ** 2)
        focus = picture.size_px * rng.uniform((0.2, 0.45), (0.8, 0.9))
        crop.place(np.zeros(2), room.round(), picture, focus, scale, rng)
        return crop

    def _any_street(self, rng: np.random.Generator) -> Picture:
        drive = self._drives[rng.choice(len(self._drives), p=self._drive_shares)]
        return drive[int(rng.integers(len(drive)))]

    def _populated(
        self, crop: Crop, heights_px: tuple[float, float], walkers: int, rng: np.random.Generator
    ) -> Crop:
        # The nearest come last, and stand in front.
        for height_px in sorted(log_uniform(heights_px, rng) for _ in range(walkers)):
            if self.cutouts:
                paste_walkers(crop, self.cutouts, height_px, rng)
        crop.image = relight(crop.image, rng, crop.horizon_px)
        return crop

    def _collage(
        self, shape: tuple[int, int], heights_px: tuple[float, float], rng: np.random.Generator
    ) -> Crop:
        crop = Crop.blank(shape)
        self._fill(crop, np.zeros(2), crop.size_px, heights_px, rng)
        crop.image = relight(crop.image, rng)
        return crop

    def _fill(
        self,
        crop: Crop,
        corner: Floats,
        room: Floats,
        heights_px: tuple[float, float],
        rng: np.random.Generator,
    ) -> None:
        """Fills a rectangle with one photo, and what that leaves with more."""
        if room.min() < _NARROWEST_PANE_PX:
            return
        picture, _ = subject = self._in_photos.draw(rng)
        scale = min(min(log_uniform(heights_px, rng), 2 * room[1]) / subject.height_px, 1.6)
        scale = max(scale, 2 * _NARROWEST_PANE_PX / picture.size_px.min())
        width, height = crop.place(
            corner, room, picture, subject.middle_px, _squeezed(scale, rng), rng
        )
        beside, below = np.array([width, 0]), np.array([0, height])
        self._fill(crop, corner + beside, room - beside, heights_px, rng)
        self._fill(crop, corner + below, np.array([width, room[1] - height]), heights_px, rng)


def _squeezed(vertical_scale: float, rng: np.random.Generator) -> Floats:
    return vertical_scale * np.array([log_uniform(SQUEEZE, rng), 1])
