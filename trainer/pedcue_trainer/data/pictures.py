"""Labelled pictures on disk. Boxes and horizons are shares of the picture's width and height."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import PIL.Image
from msgspec import Meta, Struct
from PIL.ExifTags import Base

from pedcue.errors import PedcueError
from pedcue.geometry.boxes import no_boxes
from pedcue.records import Boxes
from pedcue.sources.images import is_image
from pedcue_trainer.data.yolo import read_boxes

_Share = Annotated[float, Meta(ge=-1, le=2)]
_Boxes = list[tuple[_Share, _Share, _Share, _Share]]
_FIRST_SIDEWAYS_ORIENTATION = 5


def as_boxes(rows: Iterable[Iterable[float]]) -> Boxes:
    return np.array(list(rows), np.float32).reshape(-1, 4)


@dataclass(frozen=True, eq=False)
class PictureFile:
    path: Path
    size_px: tuple[int, int]
    people: Boxes = field(default_factory=no_boxes)
    ignored: Boxes = field(default_factory=no_boxes)
    """Areas that may hold people with no box: a detection there is neither right nor wrong."""
    vehicles: Boxes = field(default_factory=no_boxes)
    horizon: float | None = None
    road: Path | None = None
    """A small grey map of the whole picture, white where it shows carriageway."""
    stretch: float = 1.0
    """By how much it must be widened to have its true shape."""


class LabelLine(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One line of a label file. `path` starts at the pictures' folder, `road` at the file's."""

    path: str
    people: _Boxes
    ignored: _Boxes = []
    vehicles: _Boxes = []
    horizon: _Share | None = None
    road: str | None = None


def read_label_file(path: Path, folder: Path) -> list[PictureFile]:
    pictures = []
    for number, text in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not text.strip():
            continue
        try:
            line = msgspec.json.decode(text, type=LabelLine)
        except msgspec.DecodeError as error:
            raise PedcueError(f"{path}, line {number}: {error}") from None
        file = folder / line.path.replace("\\", "/")
        boxes = as_boxes(line.people), as_boxes(line.ignored), as_boxes(line.vehicles)
        road = path.parent / line.road.replace("\\", "/") if line.road else None
        if road:
            upright_size_px(road)  # a missing map is named now, and not hours into a training
        pictures.append(PictureFile(file, upright_size_px(file), *boxes, line.horizon, road))
    return pictures


def read_yolo_folder(
    labels: Path, folder: Path, person_classes: tuple[int, ...]
) -> list[PictureFile]:
    """Each picture's labels lie at the same place below `labels`. Without any, it shows nobody."""
    files = {path.with_suffix(""): path for path in labels.rglob("*.[tT][xX][tT]")}
    pictures = []
    for path in sorted(filter(is_image, folder.rglob("*"))):
        file = files.get(labels / path.relative_to(folder).with_suffix(""))
        people = read_boxes(file, person_classes) if file else no_boxes()
        pictures.append(PictureFile(path, upright_size_px(path), people))
    if not any(len(each.people) for each in pictures):
        classes = ", ".join(map(str, person_classes))
        raise PedcueError(f"{labels}: no picture of {folder} has a label of class {classes} here")
    return pictures


def upright_size_px(path: Path) -> tuple[int, int]:
    try:
        with PIL.Image.open(path) as picture:
            width, height = picture.size
            # A PNG's own `getexif` would decode the whole picture.
            orientation = PIL.Image.Image.getexif(picture).get(Base.Orientation, 1)
    except OSError as error:
        raise PedcueError(f"{path}: {error.strerror or 'not an image that can be read'}") from None
    return (height, width) if orientation >= _FIRST_SIDEWAYS_ORIENTATION else (width, height)
