"""Labelled pictures, held in memory."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from pedcue.errors import PedcueError
from pedcue.records import Boxes, Floats, Image
from pedcue_trainer.data import coco

_SMALLEST_LEVEL_PX = 48
_RIDER_WEIGHT = 4.0


def no_boxes() -> Boxes:
    return np.zeros((0, 4), np.float32)


@dataclass(frozen=True)
class Picture:
    levels: list[Image]
    """The picture, then halved again and again, so that any scale is one cheap warp away."""
    people: Boxes
    weights: Floats
    """How often each person is drawn as the subject of a crop."""
    ignored: Boxes
    """Areas that may hold people with no box: neither right nor wrong to fire on."""
    road: Image | None = None
    """A small map of the whole picture, 255 where it shows carriageway."""
    horizon_px: float | None = None

    @property
    def size_px(self) -> Floats:
        return np.array(self.levels[0].shape[1::-1], np.float64)


def read_rgb(path: Path) -> Image:
    image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if image is None:
        raise PedcueError(f"{path}: not a readable image")
    return np.asarray(image, np.uint8)


def halvings(image: Image) -> list[Image]:
    levels = [image]
    while min(levels[-1].shape[:2]) >= 2 * _SMALLEST_LEVEL_PX:
        half = cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        levels.append(np.asarray(half, np.uint8))
    return levels


def unlabelled(picture: Picture) -> Picture:
    everything = np.array([[0, 0, *picture.size_px]], np.float32)
    return replace(picture, people=no_boxes(), weights=np.zeros(0), ignored=everything)


def photo_picture(photo: coco.Photo, objects: Path | None = None) -> Picture:
    """`objects` holds labels of all classes, which tell who rides."""
    image = read_rgb(photo.path)
    width, height = (photo.boxes[:, 2:] - photo.boxes[:, :2]).T
    # Pedestrians stand; most people in photos sit, or are cut off at the chest.
    weights = np.where(height > 1.6 * width, 1.0, 0.25)
    if objects:
        classes, boxes = coco.read_objects(objects, photo.path, image.shape[1::-1])
        weights[coco.ride(photo.boxes, boxes[np.isin(classes, coco.CYCLES)])] = _RIDER_WEIGHT
    weights *= (height > 20) / max(
        len(weights), 1
    ) ** 0.6  # or crowds would be most of what is seen
    return Picture(halvings(image), photo.boxes, weights, photo.crowds)
