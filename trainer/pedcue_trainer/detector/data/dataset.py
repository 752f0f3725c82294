"""All the pictures that a detector recipe names, with their labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pedcue.errors import PedcueError
from pedcue.records import Image
from pedcue.sources.images import list_images
from pedcue.sources.listing import list_footage
from pedcue_trainer.data import camvid, coco
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import resolve
from pedcue_trainer.data.pictures import (
    PictureFile,
    read_label_file,
    read_yolo_folder,
    upright_size_px,
)
from pedcue_trainer.detector.data import cutouts, rendered, streets
from pedcue_trainer.detector.data.cache import LabelledImage, cached, fingerprints
from pedcue_trainer.detector.data.teachers import Teachers
from pedcue_trainer.detector.recipe import DETR, Data, DetectorRecipe, Folder

_RIDERS_WEIGHT = 2.0


class PictureSource(NamedTuple):
    pictures: list[PictureFile]
    is_street: bool = True
    """Filmed from a vehicle. Other photos teach only what people look like."""
    weight: float = 1.0
    held_out: bool = False


@dataclass(frozen=True)
class StreetDataset:
    sources: list[PictureSource]
    cutouts: list[Image] = field(default_factory=list)
    """RGBA pictures of people, to be pasted into streets."""

    def without_held_out(self) -> "StreetDataset":
        return replace(self, sources=[each for each in self.sources if not each.held_out])


def read_dataset(recipe: DetectorRecipe, recipe_path: Path, cache: Path) -> StreetDataset:
    data, find = recipe.data, partial(resolve, recipe_path=recipe_path)
    teachers = Teachers(
        None if data.teacher == DETR else find(data.teacher),
        find(data.road_teacher) if data.road_teacher else None,
    )
    folders = [(each, find(each.path), each.labels and find(each.labels)) for each in data.folders]
    sources, people = [], []
    if data.photos and data.photo_labels:
        photos = coco.read_photos(find(data.photos), find(data.photo_labels))
        sources += _from_coco(photos, find(data.photo_objects) if data.photo_objects else None)
        people += cutouts.cached_cutouts(cache, "cutouts", photos, cutouts.from_photos(photos))
    sources += _from_drives(data, teachers, find, cache, recipe_path)
    sources += [_from_folder(*each, teachers, cache) for each in folders]
    views = rendered.streets(data.rendered_streets, recipe.seed)
    drawn = (partial(LabelledImage, *view) for view in views)
    sources.append(
        PictureSource(cached(cache, "rendered", (data.rendered_streets, recipe.seed), drawn))
    )
    figures = rendered.cutouts(data.rendered_people, recipe.seed)
    people += cutouts.cached_cutouts(cache, "figures", (data.rendered_people, recipe.seed), figures)

    dataset = StreetDataset([each for each in sources if each.pictures], people)
    shown = dataset.without_held_out().sources
    if not any(each.is_street for each in shown):
        raise PedcueError(f"{recipe_path}: names no streets to train on")
    if not any(len(picture.people) for each in shown for picture in each.pictures):
        raise PedcueError(f"{recipe_path}: none of its pictures shows a person")
    if not dataset.cutouts:
        raise PedcueError(f"{recipe_path}: nobody to paste: give keypoints, or rendered_people")
    return dataset


def _from_folder(
    entry: Folder, folder: Path, labels: Path | str | None, teachers: Teachers, cache: Path
) -> PictureSource:
    if not isinstance(labels, Path):
        paths = list_footage([str(folder)])
        depends_on = fingerprints(paths), entry.frames_per_s, teachers.digest
        work = streets.from_footage(paths, teachers, entry.frames_per_s)
        pictures = cached(cache, folder.stem, depends_on, work)
    elif labels.is_dir():
        pictures = read_yolo_folder(labels, folder, entry.person_classes)
    elif not (pictures := read_label_file(labels, folder)):
        raise PedcueError(f"{labels}: lists no picture")
    if entry.aspect:
        stretches = [entry.aspect * each.size_px[1] / each.size_px[0] for each in pictures]
        pictures = [replace(each, stretch=by) for each, by in zip(pictures, stretches, strict=True)]
    return PictureSource(pictures, entry.kind == "street", entry.weight)


def _from_drives(
    data: Data, teachers: Teachers, find: Callable[[str], Path], cache: Path, origin: Path
) -> Iterator[PictureSource]:
    clips = Jaad(find(data.jaad)).clips(data.split) if data.jaad else []
    if unknown := set(data.held_out) - {clip.name for clip in clips}:
        raise PedcueError(f"{origin}: held_out names {min(unknown)}, not a {data.split} clip")
    parts: dict[bool, list[PictureFile]] = {False: [], True: []}
    for clip in clips:
        work = streets.from_jaad(clip, teachers, data.frames_per_s)
        depends_on = fingerprints([clip.video]), clip.people, data.frames_per_s, teachers.digest
        parts[clip.name in data.held_out] += cached(cache, clip.name, depends_on, work)
    yield from (PictureSource(pictures, held_out=held_out) for held_out, pictures in parts.items())
    if data.camvid:
        work = streets.from_camvid(root := find(data.camvid), data.camvid_left_out, teachers)
        stills = camvid.stills(root), data.camvid_left_out
        yield PictureSource(cached(cache, "camvid", (stills, teachers.digest), work))
    for folder in map(find, data.empty_roads):
        work = streets.from_empty_road(folder, teachers)
        frames = fingerprints(list_images(folder))
        yield PictureSource(cached(cache, "empty", (frames, teachers.digest), work))


def _from_coco(photos: list[coco.Photo], objects: Path | None) -> list[PictureSource]:
    """`objects` holds labels of all classes, which tell who rides. Riders are drawn more often."""
    others: list[PictureFile] = []
    riders: list[PictureFile] = []
    for photo in photos:
        size_px = upright_size_px(photo.path)
        scale = np.tile(size_px, 2).astype(np.float32)
        rides = False
        if objects:
            classes, boxes = coco.read_objects(objects, photo.path, size_px)
            rides = bool(coco.ride(photo.boxes, boxes[np.isin(classes, coco.CYCLES)]).any())
        picture = PictureFile(photo.path, size_px, photo.boxes / scale, photo.crowds / scale)
        (riders if rides else others).append(picture)
    return [PictureSource(others, is_street=False), PictureSource(riders, False, _RIDERS_WEIGHT)]
