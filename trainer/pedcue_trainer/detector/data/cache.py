"""Caches decoded frames and their labels as pictures with a label file. Labelling can resume."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import msgspec
import numpy as np
from tqdm import tqdm

from pedcue.records import Boxes, Floats, Image
from pedcue.storage.files import fingerprint
from pedcue_trainer.data.digests import digest
from pedcue_trainer.data.pictures import LabelLine, PictureFile, read_label_file

_TALLEST_PX = 720
_ROAD_MAP_PX = 224, 128


class LabelledImage(NamedTuple):
    """Boxes are in the image's pixels."""

    image: Image
    people: Boxes
    ignored: Boxes
    road: Floats | None = None
    """Probabilities, on any grid over the whole image."""
    horizon: float | None = None
    """A share of the height."""


Work = Callable[[], LabelledImage]
"""Labels one picture. It is not called if the cache has the result."""


def cached(
    cache: Path, name: str, depends_on: object, source: Iterable[Work], count: int | None = None
) -> list[PictureFile]:
    """A change to `depends_on` starts afresh. `count` is only for showing progress."""
    folder = cache / f"{name}-{digest(depends_on)}"
    finished, draft = folder / "labels.jsonl", folder / "labels.part"
    if not finished.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with draft.open("a+b", buffering=0) as file:
            lines = draft.read_bytes().rpartition(b"\n")
            file.truncate(len(lines[0] + lines[1]))  # an interruption may have cut the last line
            done = (lines[0] + lines[1]).count(b"\n")
            rest = tqdm(islice(source, done, None), f"Labelling {name}", count, initial=done)
            for index, work in enumerate(rest, done):
                file.write(msgspec.json.encode(_stored(work(), folder, f"{index:06}")) + b"\n")
        draft.rename(finished)
    return read_label_file(finished, folder)


def fingerprints(footage: Iterable[Path]) -> list[int | None]:
    """Stands for footage in `depends_on`, since hours of it are slow to read whole."""
    return [fingerprint(path) for path in footage]


def _stored(each: LabelledImage, folder: Path, stem: str) -> LabelLine:
    scale = min(1, _TALLEST_PX / len(each.image))
    image = cv2.resize(each.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    cv2.imencode(".jpg", image[..., ::-1])[1].tofile(folder / f"{stem}.jpg")
    road = None
    if each.road is not None:
        grid = cv2.resize(each.road.astype(np.float32), _ROAD_MAP_PX, interpolation=cv2.INTER_AREA)
        road = f"{stem}.png"
        cv2.imencode(".png", cv2.convertScaleAbs(grid, alpha=255))[1].tofile(folder / road)
    size_px = np.tile(each.image.shape[1::-1], 2)
    people, ignored = ((boxes / size_px).round(4).tolist() for boxes in (each.people, each.ignored))
    return LabelLine(f"{stem}.jpg", people, ignored, [], each.horizon, road)
