"""How the pictures of each kind of footage get their labels."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from pedcue.errors import PedcueError
from pedcue.geometry.boxes import areas, intersections, iou, no_boxes
from pedcue.records import Boxes, Detections, Frame, Image
from pedcue.sources.images import is_image, list_images, read_image
from pedcue.sources.video import read_video
from pedcue_trainer.data import camvid
from pedcue_trainer.data.jaad import JaadClip
from pedcue_trainer.data.pictures import as_boxes
from pedcue_trainer.detector.data.cache import LabelledImage, Work
from pedcue_trainer.detector.data.teachers import DOUBTFUL, SURE, Teachers

_MOST_EMPTY_PICTURES = 200


def from_footage(paths: Sequence[Path], teachers: Teachers, frames_per_s: float) -> Iterator[Work]:
    """The teachers label these pictures and videos, which have no labels of their own."""
    for path in paths:
        if is_image(path):
            yield partial(lambda path: teachers.labelled(read_image(path)), path)
        else:
            for frame in frames_at(path, frames_per_s):
                yield partial(teachers.labelled, frame.image)


def frames_at(video: Path, frames_per_s: float) -> Iterator[Frame]:
    due_s = 0.0
    for frame in read_video(video):
        if frame.t_s >= due_s:
            due_s = max(due_s + 1 / frames_per_s, frame.t_s)
            yield frame


def from_jaad(clip: JaadClip, teachers: Teachers, frames_per_s: float) -> Iterator[Work]:
    def label(frame: Frame) -> LabelledImage:
        boxes = jaad_labels(clip, frame.index, teachers.people.detect(frame.image))
        return teachers.with_ground(frame.image, *boxes)

    return (partial(label, frame) for frame in frames_at(clip.video, frames_per_s))


def jaad_labels(clip: JaadClip, frame: int, teacher: Detections) -> tuple[Boxes, Boxes]:
    """People, and the areas to ignore.

    JAAD leaves many people out, and boxes others that cannot be seen. The teacher adds the
    former, and an occluded person is kept only where it finds them too.
    """
    suspects = teacher.boxes[teacher.scores >= DOUBTFUL]
    sure = teacher.scores[teacher.scores >= DOUBTFUL] >= SURE
    people, ignored = [], []
    for person in clip.people:
        for row in np.flatnonzero(person.frames == frame):
            box = person.boxes[row]
            visible = not person.occluded[row] or (iou(box[None], suspects) > 0.55).any()
            if visible and not person.is_group:
                people.append(box)
            else:
                ignored.append(box)
    overlap = iou(suspects, as_boxes(people + ignored)).max(axis=1, initial=0)
    added = sure & (overlap < 0.2)
    people += list(suspects[added])
    ignored += list(suspects[~added & (overlap < 0.4)])
    return as_boxes(people), as_boxes(ignored)


def from_camvid(root: Path, left_out: tuple[str, ...], teachers: Teachers) -> Iterator[Work]:
    def label(still: camvid.MaskedStill) -> LabelledImage:
        image, mask = read_image(still.image), still.read_mask()
        boxes = camvid_labels(mask, teachers.people.detect(image))
        return teachers.with_ground(image, *boxes, np.equal(mask, camvid.ROAD).astype(np.float32))

    return (partial(label, each) for each in camvid.stills(root) if each.sequence not in left_out)


def camvid_labels(mask: Image, teacher: Detections) -> tuple[Boxes, Boxes]:
    """People, and the areas to ignore. A mask misses nobody, but it merges neighbours.

    So a teacher's box counts if the mask fills it, and a patch of the mask that no such box
    touches counts if it has the shape of one person.
    """
    is_person = np.isin(mask, (camvid.PEDESTRIAN, camvid.CYCLIST))
    boxes = teacher.boxes[teacher.scores >= DOUBTFUL]
    corners = boxes.round().astype(int)
    filled = [is_person[top:bottom, left:right].mean() for left, top, right, bottom in corners]
    boxes = boxes[np.array(filled) > 0.4]
    patches = camvid.patches(is_person)
    width, height = (patches[:, 2:] - patches[:, :2]).T
    touched = (intersections(patches, boxes) > 0.1 * areas(patches)[:, None]).any(axis=1)
    lone = ~touched & (height > 2 * width) & (height < 5 * width)
    explained = iou(patches, boxes).max(axis=1, initial=0) > 0.65
    return np.vstack([boxes, patches[lone]]), patches[~lone & ~explained]


def from_empty_road(folder: Path, teachers: Teachers) -> Iterator[Work]:
    """Frames that should show nobody. Where the teacher is sure of a person, they are ignored."""

    def label(path: Path) -> LabelledImage:
        each = teachers.labelled(read_image(path))
        return each._replace(people=no_boxes(), ignored=each.people)

    if not (paths := list_images(folder)):
        raise PedcueError(f"{folder}: holds no pictures")
    return (partial(label, path) for path in paths[:: max(1, len(paths) // _MOST_EMPTY_PICTURES)])
