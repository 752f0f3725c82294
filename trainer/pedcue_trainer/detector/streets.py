"""Street pictures from each kind of source, with people, road and horizon.

Labels that a source lacks come from teachers. Their work, and decoding, is kept in a cache.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from pedcue.boxes import areas, intersections, iou
from pedcue.errors import PedcueError
from pedcue.perception.detector import Detector
from pedcue.records import Boxes, Detections, Floats, Image
from pedcue.sources.video import read_video
from pedcue_trainer.data import camvid, coco
from pedcue_trainer.data.jaad import Clip
from pedcue_trainer.detector.pictures import Picture, halvings, no_boxes, read_rgb
from pedcue_trainer.detector.road_teacher import RoadTeacher

_TALLEST_PX = 720
_ROAD_MAP_PX = 256, 144
_TEACHER_SURE = 0.65
_TEACHER_SUSPECTS = 0.3
_MOST_EMPTY_PICTURES = 700
_LEAST_ROAD_SHARE = 0.06


class Labelled(NamedTuple):
    image: Image
    people: Boxes
    weights: Floats
    ignored: Boxes
    road: Floats | None
    """Probabilities, on any grid over the whole image."""
    horizon_px: float | None = None


@dataclass(frozen=True)
class Teachers:
    people: Detector
    road: RoadTeacher | None

    def mark_road(self, image: Image) -> Floats | None:
        return self.road.road(image) if self.road else None


def cached(folder: Path, source: Iterable[Labelled]) -> list[Picture]:
    """The pictures of one camera. `source` is read only if `folder` does not hold them yet."""
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for index, each in enumerate(tqdm(source, folder.name, disable=None)):
            _store(folder / f"{index:06}.jpg", each)
        (folder / "done").touch()
    paths = sorted(folder.glob("*.jpg"))
    labels = [dict(np.load(path.with_suffix(".npz"))) for path in paths]
    pictures = []
    for path, each, share in zip(paths, labels, _horizon_shares(labels), strict=True):
        image = read_rgb(path)
        parts = (each["people"], each["weights"], each["ignored"], each.get("road"))
        pictures.append(
            Picture(halvings(image), *parts, None if np.isnan(share) else share * len(image))
        )
    return pictures


def _horizon_shares(labels: list[dict[str, Any]]) -> Floats:
    """Where it is not known, the road's far end stands in. Traffic hides that, but not always."""
    tops = np.array([_top_of(each.get("road")) for each in labels])
    if not np.isnan(tops).all():
        highest, usual = np.nanpercentile(tops, (5, 45))
        tops = np.nan_to_num(tops, nan=usual).clip(highest, usual)
    return np.array(
        [each.get("horizon_share", top) for each, top in zip(labels, tops, strict=True)]
    )


def _store(path: Path, each: Labelled) -> None:
    scale = min(1, _TALLEST_PX / len(each.image))
    image = cv2.resize(each.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(path), image[..., ::-1])
    labels: dict[str, Any] = {"people": each.people * scale, "ignored": each.ignored * scale}
    if each.road is not None:
        road = cv2.resize(each.road.astype(np.float32), _ROAD_MAP_PX, interpolation=cv2.INTER_AREA)
        labels["road"] = cv2.convertScaleAbs(road, alpha=255)
    if each.horizon_px is not None:
        labels["horizon_share"] = np.array(each.horizon_px / len(each.image))
    np.savez(path.with_suffix(".npz"), allow_pickle=False, weights=each.weights, **labels)


def _top_of(road: Image | None) -> float:
    """As a share of the height."""
    if road is None or not (rows := np.flatnonzero((road > 127).mean(axis=1) > 0.02)).size:
        return np.nan
    return rows[0] / len(road)


def from_jaad(clip: Clip, teachers: Teachers, frames_per_s: float) -> Iterator[Labelled]:
    due_s = 0.0
    for frame in read_video(clip.video):
        if frame.t_s >= due_s:
            due_s += 1 / frames_per_s
            labels = jaad_labels(clip, frame.index, teachers.people.detect(frame.image))
            yield Labelled(frame.image, *labels, teachers.mark_road(frame.image))


def jaad_labels(clip: Clip, frame: int, teacher: Detections) -> tuple[Boxes, Floats, Boxes]:
    """People, their weights and the areas to ignore.

    JAAD leaves many people out, and boxes others that cannot be seen. The teacher adds the
    former, and an occluded person is kept only where it finds them too.
    """
    suspects = teacher.boxes[teacher.scores >= _TEACHER_SUSPECTS]
    sure = teacher.scores[teacher.scores >= _TEACHER_SUSPECTS] >= _TEACHER_SURE
    people, weights, ignored = [], [], []
    for person in clip.people:
        for row in np.flatnonzero(person.frames == frame):
            box = person.boxes[row]
            visible = not person.occluded[row] or (iou(box[None], suspects) > 0.55).any()
            if visible and not person.is_group:
                people.append(box)
                weights.append(len(person.frames) ** -0.5)
            else:
                ignored.append(box)
    overlap = iou(suspects, _stack(people + ignored)).max(axis=1, initial=0)
    added = sure & (overlap < 0.2)
    people += list(suspects[added])
    weights += [clip.frame_count**-0.5] * int(added.sum())
    ignored += list(suspects[~added & (overlap < 0.4)])
    return _stack(people), np.array(weights), _stack(ignored)


def camvid_drives(
    root: Path, left_out: tuple[str, ...], teacher: Detector
) -> Iterator[tuple[str, Iterator[Labelled]]]:
    for name, stills in groupby(camvid.stills(root), lambda still: still.sequence):
        if name not in left_out:
            yield name, (_from_camvid(still, teacher) for still in list(stills))


def _from_camvid(still: camvid.Still, teacher: Detector) -> Labelled:
    image, mask = read_rgb(still.image), still.read_mask()
    people, ignored = camvid_labels(mask, teacher.detect(image))
    # Stills come a second apart or closer, so a person recurs less than in a clip.
    return Labelled(image, people, np.full(len(people), 0.15), ignored, mask == camvid.ROAD)


def camvid_labels(mask: Image, teacher: Detections) -> tuple[Boxes, Boxes]:
    """People, and the areas to ignore. Masks miss nobody, but run neighbours together.

    So a teacher's box counts if the mask fills it, and a patch of the mask that no such box
    touches counts if it has the shape of one person.
    """
    is_person = np.isin(mask, (camvid.PEDESTRIAN, camvid.CYCLIST))
    boxes = teacher.boxes[teacher.scores >= _TEACHER_SUSPECTS]
    corners = boxes.round().astype(int)
    filled = [is_person[top:bottom, left:right].mean() for left, top, right, bottom in corners]
    boxes = boxes[np.array(filled) > 0.4]
    patches = camvid.patches(is_person)
    width, height = (patches[:, 2:] - patches[:, :2]).T
    touched = (intersections(patches, boxes) > 0.1 * areas(patches)[:, None]).any(axis=1)
    lone = ~touched & (height > 2 * width) & (height < 5 * width)
    explained = iou(patches, boxes).max(axis=1, initial=0) > 0.65
    return np.vstack([boxes, patches[lone]]), patches[~lone & ~explained]


def from_empty_road(folder: Path, teachers: Teachers) -> Iterator[Labelled]:
    """Frames in which nobody was seen; whatever the teacher is sure of is left out of account."""
    if not (paths := sorted(folder.glob("*.[jpJP][pnPN]*[gG]"))):
        raise PedcueError(f"{folder}: holds no JPEG or PNG pictures")
    for path in paths[:: max(1, len(paths) // _MOST_EMPTY_PICTURES)]:
        image = read_rgb(path)
        found = teachers.people.detect(image)
        ignored = found.boxes[found.scores >= _TEACHER_SURE]
        yield Labelled(image, no_boxes(), np.zeros(0), ignored, teachers.mark_road(image))


def from_photos(
    photos: list[coco.Photo], objects: Path, teacher: RoadTeacher
) -> Iterator[Labelled]:
    """Those that show traffic on a road. Each is of another place, which no drive can offer."""
    for photo in photos:
        if np.isin(coco.read_objects(objects, photo.path, (1, 1))[0], coco.TRAFFIC).any():
            image = read_rgb(photo.path)
            road = teacher.road(image)
            top = _top_of(np.uint8(255) * (road > 0.5))
            if (road > 0.9).mean() > _LEAST_ROAD_SHARE and top > 0.2:
                weights = np.zeros(len(photo.boxes))  # they are subjects as photos already
                yield Labelled(image, photo.boxes, weights, photo.crowds, road, top * len(image))


def _stack(boxes: list[Floats]) -> Boxes:
    return np.array(boxes, np.float32).reshape(-1, 4)
