"""What a crop will show, and its labels. Boxes are left, top, right and bottom, in pixels."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pedcue.geometry.boxes import areas, intersections, no_boxes
from pedcue.records import Boxes, Flags, Floats
from pedcue_trainer.data.pictures import PictureFile

Corners = NDArray[np.int64]
Form = Literal["upright", "lying", "scrap"]
"""A scrap is a piece of a cutout with no label. It teaches that a pasted edge is not a person."""

_SMALLEST_PX = 3, 12
_LEAST_VISIBLE_SHARE = 0.3
_MOST_HIDDEN_SHARE = 0.5


class Pane(NamedTuple):
    """Part of a picture, scaled into part of the crop."""

    picture: PictureFile
    source: Corners
    target: Corners
    mirrored: bool

    def in_crop(self, boxes: Boxes) -> Floats:
        """Converts boxes from shares of the picture to pixels of the crop."""
        source, target = self.source.reshape(2, 2), self.target.reshape(2, 2)
        shares = (boxes.reshape(-1, 2, 2) * self.picture.size_px - source[0]) / np.ptp(source, 0)
        if self.mirrored:
            shares[..., 0] = 1 - shares[:, ::-1, 0]
        return (target[0] + shares * np.ptp(target, 0)).reshape(-1, 4)


class Paste(NamedTuple):
    cutout: int
    target: Corners
    mirrored: bool
    form: Form
    brightness: float
    haze: float
    """The share of the background's level that is mixed in."""


@dataclass
class CropPlan:
    size_px: tuple[int, int]
    panes: list[Pane] = field(default_factory=list)
    pastes: list[Paste] = field(default_factory=list)
    people: Floats = field(default_factory=no_boxes)
    ignored: Floats = field(default_factory=no_boxes)
    horizon_px: float | None = None
    """None unless one street picture fills the crop, and that picture has a road map."""
    roll: float = 0.0
    """Clockwise about the middle, in radians."""

    def add_pane(self, pane: Pane) -> None:
        self.panes.append(pane)
        picture = pane.picture
        boxes = pane.in_crop(np.vstack([picture.people, picture.ignored]))
        self._label(boxes, np.arange(len(boxes)) < len(picture.people), pane.target)

    def add_paste(self, paste: Paste) -> None:
        """Does nothing if the paste would hide most of someone."""
        box = paste.target[None].astype(float)
        if (intersections(box, self.people) > _MOST_HIDDEN_SHARE * areas(self.people)).any():
            return
        self.pastes.append(paste)
        if paste.form != "scrap":
            self._label(box, np.ones(1, bool), np.array([0, 0, *self.size_px]))

    def turn(self, roll: float) -> None:
        """Call this last. The angle must be so small that boxes keep their size."""
        cos, sin, middle = math.cos(roll), math.sin(roll), np.divide(self.size_px, 2)
        boxes, is_person = np.vstack([self.people, self.ignored]), len(self.people)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 - middle
        boxes = boxes + np.tile(centres @ np.array([[cos, sin], [-sin, cos]]) - centres, 2)
        self.roll, self.people, self.ignored = roll, no_boxes(), no_boxes()
        self._label(boxes, np.arange(len(boxes)) < is_person, np.array([0, 0, *self.size_px]))

    def _label(self, boxes: Floats, is_person: Flags, bounds: Corners) -> None:
        """Whoever is tiny, or barely within the bounds, is ignored."""
        cut = boxes.reshape(-1, 2, 2).clip(bounds[:2], bounds[2:]).reshape(-1, 4)
        visible = areas(cut) / np.maximum(areas(boxes), 1e-6)
        large = (cut[:, 2:] - cut[:, :2] >= _SMALLEST_PX).all(axis=1)
        learned = is_person & large & (visible >= _LEAST_VISIBLE_SHARE)
        self.people = np.vstack([self.people, cut[learned]])
        self.ignored = np.vstack([self.ignored, cut[~learned & (visible > 0)]])


def log_uniform(bounds: tuple[float, float], rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(math.log(bounds[0]), math.log(bounds[1])))
