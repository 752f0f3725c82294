"""Samples from images that are labelled by their folder, their name, or a row of a manifest."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from pedcue.errors import PedcueError
from pedcue.forest import Axis, CropFrontEnd
from pedcue.geometry.angles import VIEWS
from pedcue.sources.images import IMAGE_SUFFIXES, list_images, read_image
from pedcue_trainer.data.samples import (
    SIDE_ON,
    CropSample,
    Guess,
    Label,
    cut_sample,
    view_label,
    whole,
)
from pedcue_trainer.recipes.schema import FolderSource, PatternSource

T = TypeVar("T")


def class_labels(name: str, axes: list[Axis]) -> dict[str, Label]:
    """The labels that a class name stands for: a class of one of the axes, a view, or both."""
    labels: dict[str, Label] = {}
    for axis in axes:
        if name.casefold() in map(str.casefold, axis.classes):
            labels[axis.name] = name
        elif axis.name == "yaw" and axis.kind != "class" and name.casefold() in VIEWS:
            labels["yaw"] = view_label(name.casefold())
        elif axis.name == "yaw" and axis.kind != "class" and name.casefold() == "side":
            labels["yaw"] = SIDE_ON
    return labels


def unknown_class(name: str, axes: list[Axis]) -> str:
    known = [each for axis in axes for each in axis.classes]
    known += [view for view in (*VIEWS, "side") if view not in known and class_labels(view, axes)]
    return f"unknown class {name!r}; the recipe knows {', '.join(known) or 'none'}"


def folder_samples(
    root: Path, source: FolderSource, axes: list[Axis], front: CropFrontEnd
) -> Iterator[CropSample]:
    angles = _caseless(source.yaw_deg)
    for folder in _folders(root):
        labels = class_labels(folder.name, axes)
        if folder.name.casefold() in angles:
            labels["yaw"] = (Guess(angles[folder.name.casefold()]),)
        if not labels:
            raise PedcueError(f"{folder}: {unknown_class(folder.name, axes)}")
        for path in tqdm(list_images(folder), folder.name, leave=False):
            image = read_image(path)
            yield cut_sample(front, image, whole(image), str(path), None, labels)


def pattern_samples(
    root: Path, source: PatternSource, axes: list[Axis], front: CropFrontEnd
) -> Iterator[CropSample]:
    """The pattern is a regular expression with groups named person, yaw, pitch or class."""
    try:
        pattern = re.compile(source.pattern, re.IGNORECASE)
    except re.error as error:
        raise PedcueError(f"pattern {source.pattern!r}: {error}") from None
    paths = sorted(path for path in root.rglob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    matches = {path: pattern.search(path.relative_to(root).as_posix()) for path in paths}
    found = {path: match.groupdict() for path, match in matches.items() if match and path.is_file()}
    for path, groups in tqdm(found.items(), root.name, leave=False):
        named = groups.get("class") or ""
        named = _caseless(source.class_codes).get(named.casefold(), named)
        labels = class_labels(named, axes)
        if named and not labels:
            raise PedcueError(f"{path}: {unknown_class(named, axes)}")
        angles = _angles(path, groups, source)
        if abs(angles.get("pitch", 0)) > source.max_pitch_deg:
            continue
        labels |= {name: (Guess(value),) for name, value in angles.items()}
        image = read_image(path)
        box = _face_box(path, source.face_scale) if source.face_files else whole(image)
        if box is not None:
            yield cut_sample(front, image, box, str(path), groups.get("person"), labels)


def _angles(path: Path, groups: dict[str, str], source: PatternSource) -> dict[str, float]:
    readings = {
        "yaw": (source.yaw_codes, source.yaw_sign, source.yaw_offset_deg),
        "pitch": (source.pitch_codes, source.pitch_sign, source.pitch_offset_deg),
    }
    angles = {}
    for name, (codes, sign, offset_deg) in readings.items():
        if not (text := groups.get(name)):
            continue
        try:
            angle_deg = _caseless(codes)[text.casefold()] if codes else float(text)
        except (KeyError, ValueError):
            angle_deg = np.nan
        if not np.isfinite(angle_deg):
            cause = f"in {name}_codes" if codes else "a number"
            raise PedcueError(f"{path}: {name} {text!r} is not {cause}")
        angles[name] = sign * angle_deg + offset_deg
    return angles


def _caseless(table: dict[str, T]) -> dict[str, T]:
    return {name.casefold(): value for name, value in table.items()}


def _face_box(image: Path, scale: float) -> tuple[float, ...] | None:
    """A square from the text file beside an image, which ends in centre x, y, width, height."""
    path = image.with_suffix(".txt")
    try:
        x, y, width, height = map(float, path.read_text(encoding="utf-8-sig").split()[-4:])
    except ValueError:
        raise PedcueError(f"{path}: must end in centre x, centre y, width and height") from None
    half = scale * np.sqrt(max(width * height, 0)) / 2
    return (x - half, y - half, x + half, y + half) if min(width, height) > 4 else None


def _folders(root: Path) -> list[Path]:
    hidden = (".", "__MACOSX")
    return sorted(p for p in root.glob("*") if p.is_dir() and not p.name.startswith(hidden))
