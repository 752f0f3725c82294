"""A CSV manifest: a row for each crop. docs/reference/recipes.md lists the columns."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pedcue.bundle import default_bundle
from pedcue.errors import PedcueError
from pedcue.forest import Axis, CropFrontEnd, Forest
from pedcue.geometry.angles import wrap_deg
from pedcue.perception.orientation import find_heads
from pedcue.sources.images import read_image
from pedcue.storage.tables import Row, read_rows
from pedcue_trainer.data.corrections import Corrections
from pedcue_trainer.data.from_files import class_labels, unknown_class
from pedcue_trainer.data.label_studio import ImageFolder, is_address
from pedcue_trainer.data.samples import VIEW_SPREAD_DEG, CropSample, Guess, Label, cut_sample, whole
from pedcue_trainer.recipes.schema import ManifestSource

log = logging.getLogger(__name__)

_ALIASES = {
    "subject": "person",
    "subject_id": "person",
    "person_id": "person",
    "yaw": "yaw_deg",
    "pitch": "pitch_deg",
    "view": "class",
    "label": "class",
    "choice": "class",
    "file": "image",
    "filename": "image",
    "path": "image",
}
_OTHER_BOXES = {"x", "x1", "xmin", "x_min", "bbox", "box"}
_MIN_BOX_PX = 2
_BOX = ("left", "top", "right", "bottom")


@dataclass(frozen=True)
class ManifestEntry:
    row: Row
    image: Path
    person: str | None
    labels: dict[str, Label]
    box: tuple[float, ...] | None
    is_test: bool
    overruled: bool
    """Its class contradicts its angle, and so is taken for a correction."""


def manifest_samples(
    path: Path,
    images: Path | None,
    source: ManifestSource,
    axes: list[Axis],
    front: CropFrontEnd,
    corrections: Corrections | None = None,
) -> Iterator[tuple[CropSample, bool]]:
    """Each sample, and whether the manifest marks it for testing."""
    finder = Forest.load(default_bundle() / "finder.crpf") if source.find_heads else None
    entries = read_manifest(path, axes, images)
    if corrections:
        corrections.check({(entry.person or "").casefold() for entry in entries})
    for entry in tqdm(entries, path.name, leave=False):
        labels = corrections.apply(entry.person, entry.labels) if corrections else entry.labels
        if not labels:
            continue
        image = read_image(entry.image)
        box = np.array(entry.box or whole(image), np.float32)
        middle = (box[:2] + box[2:]) / 2
        if (middle < 0).any() or (middle > image.shape[1::-1]).any():
            raise entry.row.refuse(
                f"the box lies outside the {image.shape[1]}x{image.shape[0]} image"
            )
        if finder:  # the rows are whole people, and most heads face the way their bodies do
            box = find_heads(finder, image, box[None])[0]
            if isinstance(yaw := labels.get("yaw"), tuple):
                coarse = tuple(guess._replace(spread=VIEW_SPREAD_DEG) for guess in yaw)
                labels = {"yaw": coarse, "presence": "head"}
        yield cut_sample(front, image, box, str(entry.image), entry.person, labels), entry.is_test


def read_manifest(path: Path, axes: list[Axis], images: Path | None = None) -> list[ManifestEntry]:
    """Checks every row before any image is read. A row with no label is left out."""
    rows = read_rows(path)
    for row in rows:
        names = [re.sub(r"[\W_]+", "_", cell.casefold()).strip("_") for cell in row.cells]
        names = [_ALIASES.get(name, name) for name in names]
        if "image" in names:
            break
    else:
        raise PedcueError(f"{path}: no header row with an `image` column")
    for name in {"image", "class", "person", "yaw_deg", "pitch_deg", "split", *_BOX}:
        if names.count(name) > 1:
            raise row.refuse(f"two columns give the {name}")
    columns = {name: index for index, name in enumerate(names)}
    if not columns.keys() & {"class", "yaw_deg", "pitch_deg"}:
        raise row.refuse("the header needs a `class`, `yaw_deg` or `pitch_deg` column")
    if columns.keys() & _OTHER_BOXES and not columns.keys() & set(_BOX):
        raise row.refuse(f"give a box as the columns {', '.join(_BOX)}, in pixels")
    folder = ImageFolder(images or path.parent)
    read = (_entry(each, columns, axes, folder) for each in rows if each.cells != row.cells)
    entries = [entry for entry in read if entry]
    if missing := [entry for entry in entries if not entry.image.is_file()]:
        others = f" (nor do {len(missing) - 1} more)" if missing[1:] else ""
        raise missing[0].row.refuse(f"the image {missing[0].image} does not exist{others}")
    if lines := [entry.row.line for entry in entries if entry.overruled]:
        message = "%s: the class contradicts yaw_deg, and wins, in %d rows from line %d"
        log.warning(message, path, len(lines), lines[0])
    return entries


def _entry(
    row: Row, columns: dict[str, int], axes: list[Axis], folder: ImageFolder
) -> ManifestEntry | None:
    if any(row.cells[max(columns.values()) + 1 :]):
        raise row.refuse("more cells than the header has; is there an unquoted comma?")
    cells = {name: row.cells[index] for name, index in columns.items() if index < len(row.cells)}
    labels: dict[str, Label] = {}
    if name := cells.get("class"):
        labels = class_labels(name, axes)
        if not labels:
            raise row.refuse(unknown_class(name, axes))
    overruled = False
    for axis in ("yaw", "pitch"):
        if cells.get(column := f"{axis}_deg"):
            angle_deg = row.number(columns[column], column)
            if abs(angle_deg) > 360:
                raise row.refuse(f"{column} must lie between -360 and 360, not {angle_deg:g}")
            if _contradicts(labels.get(axis), angle_deg):
                overruled = True
            else:
                labels[axis] = (Guess(angle_deg),)
    box = None
    if any(cells.get(name) for name in _BOX):
        box = tuple(row.number(columns.get(name, len(row.cells)), name) for name in _BOX)
        if min(box[2] - box[0], box[3] - box[1]) < _MIN_BOX_PX:
            raise row.refuse("the box must be in pixels, with left < right and top < bottom")
    split = cells.get("split", "").casefold()
    if split not in ("", "train", "test"):
        raise row.refuse(f"split must be train or test, not {split!r}")
    if not labels:
        return None
    image = _image(row, cells.get("image", "").replace("\\", "/"), folder)
    return ManifestEntry(
        row, image, cells.get("person") or None, labels, box, split == "test", overruled
    )


def _image(row: Row, name: str, folder: ImageFolder) -> Path:
    if not is_address(name):
        return folder.folder / name
    match folder.find(name):
        case [path]:
            return path
        case [one, other, *_]:
            raise row.refuse(f"{name} could be either {one} or {other}")
    raise row.refuse(
        f"{name} is not in {folder.folder}; give `images`, the folder of the images, in the recipe"
    )


def _contradicts(view: Label | None, angle_deg: float) -> bool:
    return isinstance(view, tuple) and all(abs(wrap_deg(angle_deg - g.value)) > 45 for g in view)
