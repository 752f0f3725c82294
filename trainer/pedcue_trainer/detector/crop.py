"""A training crop, and how part of a picture and its labels get into one."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from pedcue.boxes import areas
from pedcue.perception.detector.model import PAD_LEVEL
from pedcue.records import Boxes, Floats, Image
from pedcue_trainer.detector.pictures import Picture, no_boxes

ROAD_STRIDE = 4
# The runtime squeezes frames vertically, by a factor that depends on their shape.
SQUEEZE = (0.9, 1.7)

_SHORTEST_PX = 13
_LEAST_VISIBLE_SHARE = 0.3
_ROLL_SIGMA_DEG = 2.5


@dataclass
class Crop:
    image: Image
    people: Boxes = field(default_factory=no_boxes)
    ignored: Boxes = field(default_factory=no_boxes)
    road: Image | None = None
    """At ROAD_STRIDE, 255 for carriageway; None unless one street fills the crop."""
    horizon_px: float | None = None

    @classmethod
    def blank(cls, shape: tuple[int, int]) -> "Crop":
        return cls(np.full((*shape, 3), PAD_LEVEL, np.uint8))

    @property
    def size_px(self) -> Floats:
        return np.array(self.image.shape[1::-1], np.float64)

    def label(self, boxes: Floats, is_person: np.ndarray, corner: Floats, size: Floats) -> None:
        """Adds boxes, cut to the pane at `corner`. Who is barely in it is ignored."""
        cut = (boxes.reshape(-1, 2, 2).clip(0, size) + corner).reshape(-1, 4).astype(np.float32)
        visible = areas(cut) / np.maximum(areas(boxes), 1e-6)
        large = (cut[:, 2:] - cut[:, :2] >= (3, _SHORTEST_PX)).all(axis=1)
        learnt = is_person & large & (visible >= _LEAST_VISIBLE_SHARE)
        self.people = np.vstack([self.people, cut[learnt]])
        self.ignored = np.vstack([self.ignored, cut[~learnt & (visible > 0)]])

    def place(
        self,
        corner: Floats,
        room: Floats,
        picture: Picture,
        focus: Floats,
        scale: Floats,
        rng: np.random.Generator,
    ) -> tuple[int, int]:
        """Draws the part of `picture` around `focus` at `corner`; returns the size that it took.

        Half are mirrored, and all are rolled a little.
        """
        extent = picture.size_px * scale
        size = np.minimum(room, extent.round()).astype(int)
        wanted = focus * scale - size * rng.uniform((0.03, 0.2), (0.97, 0.8))
        middle = (np.clip(wanted, 0, np.maximum(extent - size, 0)) + size / 2) / scale
        roll = math.radians(rng.normal(0, _ROLL_SIGMA_DEG))
        turn = np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]])
        linear = (scale * (rng.choice([-1, 1]), 1))[:, None] * turn
        shift = size / 2 - linear @ middle

        level = int(np.clip(math.log2(1.25 / scale[0]), 0, len(picture.levels) - 1))
        (left, top), (width, height) = corner.astype(int), size.tolist()
        self.image[top : top + height, left : left + width] = _warp(
            picture.levels[level], linear * 2**level, shift, (width, height)
        )
        boxes = np.vstack([picture.people, picture.ignored])
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ linear.T + shift
        halves = (boxes[:, 2:] - boxes[:, :2]) / 2 * scale
        is_person = np.arange(len(boxes)) < len(picture.people)
        self.label(np.hstack([centres - halves, centres + halves]), is_person, corner, size)

        if picture.road is not None and picture.horizon_px is not None:
            per_cell = linear * picture.size_px / picture.road.shape[::-1] / ROAD_STRIDE
            cells = tuple((self.size_px // ROAD_STRIDE).astype(int).tolist())
            self.road = _warp(picture.road, per_cell, shift / ROAD_STRIDE, cells)
            self.road[-(-height // ROAD_STRIDE) :] = self.road[:, -(-width // ROAD_STRIDE) :] = 0
            self.horizon_px = float(linear[1] @ (middle[0], picture.horizon_px) + shift[1])
        return width, height


def log_uniform(bounds: tuple[float, float], rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(math.log(bounds[0]), math.log(bounds[1])))


def _warp(image: Image, linear: Floats, shift: Floats, size: tuple[int, ...]) -> Image:
    # OpenCV puts whole numbers at the centres of pixels; boxes put them at the edges.
    matrix = np.column_stack([linear, shift + (linear.sum(axis=1) - 1) / 2])
    return np.asarray(
        cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE), np.uint8
    )
