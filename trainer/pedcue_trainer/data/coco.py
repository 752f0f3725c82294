"""Photos with person boxes and COCO's 17 keypoints, labelled in YOLO's text format."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image

from pedcue.errors import PedcueError
from pedcue.records import Boxes, Flags, Floats
from pedcue_trainer.data.archive import read_files

KEYPOINTS = 17
CYCLES = 1, 3
"""Bicycle and motorcycle."""


@dataclass(frozen=True)
class Photo:
    """Everything is in pixels."""

    path: Path
    boxes: Boxes
    crowds: Boxes
    """Areas that hold people with no box of their own."""
    posed_boxes: Boxes
    keypoints: Floats
    """[len(posed_boxes), 17, 3]: x, y, and 0 unlabelled, 1 hidden or 2 visible."""


def read_photos(images: Path, labels: Path) -> list[Photo]:
    """`labels` holds `keypoints/`, and may hold `boxes/` and `boxes_with_crowds/`."""
    files = read_files(labels, (".txt",))
    paths = {path.stem: path for path in images.rglob("*") if path.is_file()}

    def table(folder: str, stem: str, columns: int) -> Floats:
        name = f"{folder}/{stem}.txt"
        try:
            return np.array(files.get(name, b"").split(), np.float32).reshape(-1, columns)
        except ValueError:
            raise PedcueError(f"{labels / name}: each line needs {columns} numbers") from None

    photos = []
    for stem in sorted({Path(name).stem for name in files}):
        if stem not in paths:
            raise PedcueError(f"{images}: no photo named {stem}, which {labels} labels")
        with PIL.Image.open(paths[stem]) as image:
            size = np.array(image.size, np.float32)
        boxes = _corners(table("boxes", stem, 5), size)
        with_crowds = _corners(table("boxes_with_crowds", stem, 5), size)
        is_person = (np.abs(with_crowds[:, None] - boxes).max(axis=2) < 2).any(axis=1)
        posed = table("keypoints", stem, 5 + 3 * KEYPOINTS)
        keypoints = posed[:, 5:].reshape(-1, KEYPOINTS, 3) * np.append(size, 1)
        photos.append(
            Photo(paths[stem], boxes, with_crowds[~is_person], _corners(posed, size), keypoints)
        )
    return photos


def read_objects(folder: Path, photo: Path, size_px: tuple[int, ...]) -> tuple[Floats, Boxes]:
    """The class and box of everything in a photo, from labels of all 80 classes."""
    path = folder / f"{photo.stem}.txt"
    try:
        rows = np.array(path.read_bytes().split(), np.float32).reshape(-1, 5)
    except OSError as error:
        raise PedcueError(f"{path}: {error.strerror}") from None
    except ValueError:
        raise PedcueError(f"{path}: each line needs 5 numbers") from None
    return rows[:, 0], _corners(rows, np.array(size_px, np.float32))


def ride(people: Boxes, cycles: Boxes) -> Flags:
    """Which people ride, judged from the boxes since COCO does not label it.

    A rider is above the middle of a cycle of their own size, with their feet off the ground.
    """
    left, top, right, bottom = people.T[:, :, None]
    height = np.maximum(bottom - top, 1)
    aside = (left + right - cycles[:, 0] - cycles[:, 2]) / 2 / (cycles[:, 2] - cycles[:, 0] + 1)
    begins, ends = (cycles[:, 1] - top) / height, (cycles[:, 3] - top) / height
    above = (np.abs(aside) < 0.25) & (begins > 0.1) & (begins < 0.7) & (ends > 1.02) & (ends < 1.6)
    return above.any(axis=1)


def _corners(rows: Floats, size_px: Floats) -> Boxes:
    centre, half = rows[:, 1:3] * size_px, rows[:, 3:5] * size_px / 2
    return np.hstack([centre - half, centre + half]).astype(np.float32)
