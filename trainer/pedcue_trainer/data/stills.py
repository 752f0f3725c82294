"""Labelled frames from other dashcams, for testing: BDD100K (Yu et al., 2020) and the Waymo Open
Dataset (Sun et al., 2020)."""

import hashlib
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import PIL.Image

from pedcue.errors import PedcueError
from pedcue.records import Boxes, Image
from pedcue.storage.tables import read_rows
from pedcue_trainer.data.yolo import read_boxes

Split = Literal["test", "validation"]

_SAMPLE_PEOPLE, _BDD_PEOPLE, _WAYMO_PEOPLE = (1,), (4, 5), (2, 4)
# Our copies of both sets are stretched to squares.
_BDD_PX, _WAYMO_PX = (1280, 720), (960, 640)
_BDD_BUCKETS: dict[Split, range] = {"test": range(10, 18), "validation": range(18, 24)}
_NIGHT_BELOW_LEVEL = 50


@dataclass(frozen=True)
class Still:
    name: str
    image: Image
    people: Boxes
    """This includes people who are hidden."""

    @property
    def is_night(self) -> bool:
        return bool(self.image[: len(self.image) // 2].mean() < _NIGHT_BELOW_LEVEL)


def bdd_sample(root: Path, light: str) -> Iterator[Still]:
    """The few frames that `light.csv` lists as `day` or `night`. Their riders have no label."""
    for row in list(read_rows(root / "light.csv"))[1:]:
        if row.cells[1] == light:
            path = root / "images" / row.cells[0]
            people = read_boxes(root / "labels" / f"{path.stem}.txt", _SAMPLE_PEOPLE)
            yield _still(path.name, path, people)


def bdd(root: Path, rides_left_out: Path, split: Split) -> Iterator[Still]:
    """Frames of BDD100K's val set, split by ride. A frame's name starts with that of its ride."""
    if not (paths := sorted(root.rglob("images/*.jpg"), key=lambda path: path.name)):
        raise PedcueError(f"{root}: has no folder images/ with frames of BDD100K")
    left_out = set(rides_left_out.read_text().split())
    for path in paths:
        ride = path.name[:8]
        bucket = int(hashlib.sha1(ride.encode()).hexdigest(), 16) % 100
        if bucket in _BDD_BUCKETS[split] and ride not in left_out:
            people = read_boxes(path.parents[1] / "labels" / f"{path.stem}.txt", _BDD_PEOPLE)
            yield _still(path.name[:17], path, people, _BDD_PX)


def waymo(root: Path) -> Iterator[Still]:
    """Frames of the drives with an even number. The others are kept for independent checks."""
    from tfrecord.reader import tfrecord_loader

    paths = [
        path for path in root.rglob("*.tfrecord") if re.match(r"segment-\d*[02468]_", path.name)
    ]
    if not paths:
        raise PedcueError(f"{root}: has no segment-*.tfrecord of the Waymo Open Dataset")
    for path in sorted(paths, key=lambda path: path.name):
        for index, record in enumerate(tfrecord_loader(str(path), None)):
            sides = [
                record[f"image/object/bbox/{side}"] for side in ("xmin", "ymin", "xmax", "ymax")
            ]
            people = np.column_stack(sides)[
                np.isin(record["image/object/class/label"], _WAYMO_PEOPLE)
            ]
            name = f"{path.name.partition('_')[0]}_{index}"
            yield _still(name, io.BytesIO(record["image/encoded"]), people, _WAYMO_PX)


def _still(
    name: str, file: Path | io.BytesIO, shares: Boxes, size_px: tuple[int, int] | None = None
) -> Still:
    with PIL.Image.open(file) as picture:
        size_px = size_px or picture.size
        image = np.asarray(picture.convert("RGB").resize(size_px, PIL.Image.Resampling.BICUBIC))
    return Still(name, image, (shares * np.tile(size_px, 2)).astype(np.float32))
