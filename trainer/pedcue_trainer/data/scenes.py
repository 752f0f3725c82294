"""Whole pictures with everyone in them boxed, and known to walk or to ride."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from pedcue.errors import PedcueError
from pedcue.forest import resample
from pedcue.geometry.boxes import areas, intersections, iou, no_boxes
from pedcue.records import Boxes, Flags, Image
from pedcue.sources.images import list_images, read_image
from pedcue.sources.video import read_video
from pedcue_trainer.data import camvid, coco
from pedcue_trainer.data.jaad import COUNTED_HEIGHT_SHARE, JaadClip
from pedcue_trainer.data.pictures import PictureFile

MATCH_IOU = 0.5
_MOST_TOUCHING_SHARE = 0.15
_UPRIGHT_HEIGHT_PER_WIDTH = 1.3
_PICTURES_A_STRETCH = 200


@dataclass(frozen=True)
class Scene:
    name: str
    group: str
    """Scenes that may show the same people or things share a group."""
    image: Image
    pedestrians: Boxes = field(default_factory=no_boxes)
    cyclists: Boxes = field(default_factory=no_boxes)
    others: Boxes = field(default_factory=no_boxes)
    """People who may be either pedestrians or cyclists."""
    ignored: Boxes = field(default_factory=no_boxes)
    """Areas that may hold people with no box."""

    def judge(self, boxes: Boxes) -> list[str]:
        """Each box is a `pedestrian`, a `cyclist`, a `person`, `background`, or `unclear`."""
        known = {"cyclist": self.cyclists, "pedestrian": self.pedestrians, "person": self.others}
        best = np.array([iou(boxes, each).max(axis=1, initial=0) for each in known.values()])
        verdicts = np.where(
            best.max(axis=0) >= MATCH_IOU, np.array(list(known))[best.argmax(axis=0)], "unclear"
        )
        touching = intersections(boxes, np.vstack([*known.values(), self.ignored])).sum(axis=1)
        # Labels leave out the smallest people.
        large = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) >= COUNTED_HEIGHT_SHARE * len(self.image)
        clear = large & (touching < _MOST_TOUCHING_SHARE * areas(boxes))
        return np.where(clear, "background", verdicts).tolist()

    def counted(self, boxes: Boxes) -> Flags:
        return boxes[:, 3] - boxes[:, 1] >= COUNTED_HEIGHT_SHARE * len(self.image)


def coco_scenes(images: Path, labels: Path, objects: Path, every: int) -> Iterator[Scene]:
    for photo in coco.read_photos(images, labels)[::every]:
        image, name = read_image(photo.path), photo.path.name
        classes, boxes = coco.read_objects(objects, photo.path, image.shape[1::-1])
        cycles = boxes[np.isin(classes, coco.CYCLES)]
        yield Scene(name, name, image, *_by_kind(photo.boxes, cycles), photo.crowds)


def voc_scenes(root: Path) -> Iterator[Scene]:
    """The photos that hold people, and no motorbike."""
    paths = sorted(root.glob("Annotations/*.xml"))
    if not paths:
        raise PedcueError(f"{root}: not VOC: it has no labels in Annotations/")
    for path in paths:
        things = ElementTree.parse(path).findall("object")
        names = np.array([each.findtext("name") for each in things])
        if "person" not in names or "motorbike" in names:
            continue
        tags = [f"bndbox/{tag}" for tag in ("xmin", "ymin", "xmax", "ymax")]
        boxes = np.array([[each.findtext(tag) for tag in tags] for each in things], np.float32)
        hard = np.array([each.findtext("difficult") == "1" for each in things])
        people = _by_kind(boxes[(names == "person") & ~hard], boxes[names == "bicycle"])
        image = read_image(root / "JPEGImages" / f"{path.stem}.jpg")
        yield Scene(path.stem, path.stem, image, *people, boxes[(names == "person") & hard])


def camvid_scenes(stills: list[camvid.MaskedStill]) -> Iterator[Scene]:
    for still in stills:
        mask, name = still.read_mask(), still.image.stem
        people = (camvid.patches(mask == each) for each in (camvid.PEDESTRIAN, camvid.CYCLIST))
        yield Scene(name, name, read_image(still.image), *people)


def jaad_scenes(clips: list[JaadClip], every: int) -> Iterator[Scene]:
    for clip in clips:
        for frame in read_video(clip.video):
            if frame.index % every == 0:
                alone, groups = [no_boxes()], [no_boxes()]
                for person in clip.people:
                    boxes = person.boxes[person.frames == frame.index]
                    (groups if person.is_group else alone).append(boxes)
                name, ignored = f"{clip.name}@{frame.index}", np.vstack(groups)
                yield Scene(name, clip.name, frame.image, np.vstack(alone), ignored=ignored)


def listed_scenes(pictures: list[PictureFile], aspect: float | None) -> Iterator[Scene]:
    """From a label file. `aspect` is the width over the height that the pictures really have."""
    for each in pictures:
        image, (width, height) = read_image(each.path), each.size_px
        width = round(aspect * height) if aspect else width
        image = resample(image, (0, 0, *each.size_px), (height, width))[0]
        people, ignored = (
            boxes * np.array([width, height] * 2, np.float32)
            for boxes in (each.people, each.ignored)
        )
        yield Scene(each.path.name, each.path.name, image, others=people, ignored=ignored)


def empty_scenes(folder: Path, every: int) -> Iterator[Scene]:
    """The frames of a drive with nobody in it."""
    for index, path in list(enumerate(list_images(folder)))[::every]:
        yield Scene(path.name, f"{folder.name} {index // _PICTURES_A_STRETCH}", read_image(path))


def _by_kind(people: Boxes, cycles: Boxes) -> tuple[Boxes, Boxes, Boxes]:
    """Pedestrians, cyclists and others."""
    width, height = (people[:, 2:] - people[:, :2]).T
    rides, upright = coco.ride(people, cycles), height > _UPRIGHT_HEIGHT_PER_WIDTH * width
    walks = upright & ~intersections(people, cycles).any(axis=1)
    return people[walks], people[rides], people[~walks & ~rides]
