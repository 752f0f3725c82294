"""All that a detector recipe names, read into memory."""

from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from pedcue.errors import PedcueError
from pedcue.perception.detector import load_detector
from pedcue.records import Image
from pedcue_trainer.data.coco import read_photos
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import resolve
from pedcue_trainer.detector import cutouts, rendered, streets
from pedcue_trainer.detector.pictures import Picture, photo_picture, unlabelled
from pedcue_trainer.detector.recipe import Recipe
from pedcue_trainer.detector.road_teacher import RoadTeacher

STREET_PHOTOS = "street_photos"
"""Counts among the drives, though each of its pictures is of another place."""


@dataclass(frozen=True)
class Material:
    photos: list[Picture]
    drives: dict[str, list[Picture]]
    cutouts: list[Image]

    @property
    def streets(self) -> list[Picture]:
        return [picture for drive in self.drives.values() for picture in drive]

    @property
    def pictures(self) -> list[Picture]:
        return self.photos + self.streets

    def without(self, names: tuple[str, ...]) -> "Material":
        """These drives still teach the road, but not what is a person and what is none."""
        unjudged = {name: list(map(unlabelled, self.drives.get(name, ()))) for name in names}
        drives = {name: unjudged.get(name, each) for name, each in self.drives.items()}
        return Material(self.photos, drives, self.cutouts)


def read_material(recipe: Recipe, recipe_path: Path, cache: Path) -> Material:
    data = recipe.data

    def find(text: str) -> Path:
        return resolve(text, recipe_path)

    photos = read_photos(find(data.photos), find(data.photo_labels))
    teachers = streets.Teachers(
        load_detector(find(data.teacher), 1),
        RoadTeacher(find(data.road_teacher)) if data.road_teacher else None,
    )
    clips = Jaad(find(data.jaad)).clips(data.split)
    if unknown := set(data.held_out) - {clip.name for clip in clips}:
        raise PedcueError(f"{recipe_path}: held_out names {min(unknown)}, not a {data.split} clip")
    sources = {each.name: streets.from_jaad(each, teachers, data.frames_per_s) for each in clips}
    if data.camvid:
        sources |= streets.camvid_drives(find(data.camvid), data.camvid_left_out, teachers.people)
    for number, folder in enumerate(data.empty_roads):
        sources[f"empty_{number}"] = streets.from_empty_road(find(folder), teachers)
    objects = find(data.photo_objects) if data.photo_objects else None
    if objects and teachers.road:
        sources[STREET_PHOTOS] = streets.from_photos(photos, objects, teachers.road)
    sources["rendered"] = rendered.streets(data.rendered_streets, recipe.seed)

    drives = {name: streets.cached(cache / name, source) for name, source in sources.items()}
    figures = rendered.cutouts(data.rendered_people, recipe.seed)
    material = Material(
        [photo_picture(photo, objects) for photo in tqdm(photos, "photos", disable=None)],
        {name: pictures for name, pictures in drives.items() if pictures},
        cutouts.cached_cutouts(cache / "cutouts.npz", cutouts.from_photos(photos))
        + cutouts.cached_cutouts(cache / "figures.npz", figures),
    )
    shown = material.without(data.held_out)
    if not all(
        any(each.weights.any() for each in group) for group in (shown.photos, shown.streets)
    ):
        raise PedcueError(f"{recipe_path}: the photos and the clips must both show people")
    if not material.cutouts:
        raise PedcueError(f"{recipe_path}: nobody to paste: give keypoints, or rendered_people")
    return material
