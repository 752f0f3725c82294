"""Samples from photos with keypoints. Their angles are derived, not measured."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pedcue.forest import CropFrontEnd
from pedcue.perception.orientation import complete_boxes
from pedcue.records import Boxes, Image
from pedcue.sources.images import read_image
from pedcue_trainer.data.coco import Photo, read_photos
from pedcue_trainer.data.pose import Pose
from pedcue_trainer.data.samples import CropSample, Label, cut_sample
from pedcue_trainer.recipes.schema import Part

MIN_BODY_PX = 45
MIN_HEAD_PX = 9
_TURNED_ONE_IN = 4


def keypoint_samples(
    images: Path, labels: Path, part: Part, front: CropFrontEnd
) -> Iterator[CropSample]:
    photos = [photo for photo in read_photos(images, labels) if len(photo.keypoints)]
    rng = np.random.default_rng(0)
    for photo in tqdm(photos, "keypoints", leave=False):
        image = read_image(photo.path)
        for index, (points, box) in enumerate(zip(photo.keypoints, photo.posed_boxes, strict=True)):
            name, pose = f"{photo.path.name}#{index}", Pose(points, box)
            if part == "head":
                yield from _heads(front, image, photo, pose, name, rng)
            elif (standing := pose.standing_box()) is not None:
                yield from _bodies(front, image, standing, box, pose, name, part)
            if part == "body":
                yield from _resting(front, image, box, pose, name)


def _bodies(
    front: CropFrontEnd,
    image: Image,
    standing: np.ndarray,
    box: Boxes,
    pose: Pose,
    name: str,
    part: Part,
) -> Iterator[CropSample]:
    photo = name.partition("#")[0]
    if standing[3] - standing[1] < MIN_BODY_PX:
        return
    if part == "finder":
        # The labelled box has the raised arms, bags and lost legs that a finder must cope with.
        yield cut_sample(front, image, standing, name, photo, {}, pose.head_box())
        if pose.legs_in_view:
            yield cut_sample(front, image, box, name, photo, {}, pose.head_box())
    elif yaw := pose.body_yaw():
        labels: dict[str, Label] = {"yaw": yaw, "presence": "person"}
        if pose.legs_in_view:
            labels["posture"] = "upright"
        if head_yaw := pose.head_yaw():
            labels["head_yaw"] = head_yaw
        yield cut_sample(front, image, standing, name, photo, labels, pose.head_box())


def _resting(
    front: CropFrontEnd, image: Image, box: Boxes, pose: Pose, name: str
) -> Iterator[CropSample]:
    """Few photos show someone lying, so some of those who stand are turned on their side."""
    posture, (width, height) = pose.posture(), box[2:] - box[:2]
    stands = pose.standing_box() is not None and pose.legs_in_view and height > 2.4 * width
    if max(width, height) < MIN_BODY_PX:
        return
    if stands and zlib.crc32(name.encode()) % _TURNED_ONE_IN == 0:
        posture, image, box = "lying", image.swapaxes(0, 1).copy(), box[[1, 0, 3, 2]]
    if posture:
        labels: dict[str, Label] = {"presence": "person", "posture": posture}
        whole = complete_boxes(box[None], len(image) + 10)[0]
        yield cut_sample(front, image, whole, name, name.partition("#")[0], labels)


def _heads(
    front: CropFrontEnd, image: Image, photo: Photo, pose: Pose, name: str, rng: np.random.Generator
) -> Iterator[CropSample]:
    head, yaw = pose.head_box(), pose.head_yaw()
    if head is None or yaw is None or (size_px := head[3] - head[1]) < MIN_HEAD_PX:
        return
    labels: dict[str, Label] = {"yaw": yaw, "presence": "head"}
    yield cut_sample(front, image, head, name, photo.path.name, labels)
    # Background samples lie where a wrong box would put a head: on the chest, or away from people.
    if rng.random() < 0.08:
        other = head + np.tile([0, rng.uniform(1.3, 3) * size_px], 2)
    else:
        other = (
            np.tile(rng.uniform(0, image.shape[1::-1]), 2) + np.array([-1, -1, 1, 1]) * size_px / 2
        )
        people = np.vstack([photo.boxes, photo.crowds, photo.posed_boxes])
        if ((people[:, :2] < other[2:]) & (people[:, 2:] > other[:2])).all(axis=1).any():
            return
    yield cut_sample(front, image, other, name, photo.path.name, {"presence": "background"})
