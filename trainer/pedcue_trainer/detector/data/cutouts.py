"""Standing people cut out of photos, to be pasted into streets."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from pedcue.records import Floats, Image
from pedcue.sources.images import read_image
from pedcue.storage.files import replacing
from pedcue_trainer.data.coco import Photo
from pedcue_trainer.data.digests import digest

_HEIGHT_PX = 128
_MARGIN_PX = 8
_SHORTEST_PX = 70
_FACE, _TORSO, _LEGS = [0, 1, 2, 3, 4], [5, 6, 12, 11], [13, 14, 15, 16]
_LIMBS = ((5, 7), (7, 9), (6, 8), (8, 10), (11, 13), (13, 15), (12, 14), (14, 16))


def cached_cutouts(
    cache: Path, name: str, depends_on: object, source: Iterable[Image]
) -> list[Image]:
    """`source` is read only if `depends_on` is new."""
    path = cache / f"{name}-{digest(depends_on)}.npz"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            np.savez(file, *tqdm(source, name, disable=None))
    with np.load(path) as stored:
        return list(stored.values())


def from_photos(photos: Sequence[Photo]) -> Iterator[Image]:
    """RGBA images, each exactly the person's box."""
    for photo in photos:
        for box, keypoints in zip(photo.posed_boxes, photo.keypoints, strict=True):
            if _stands_in_full_view(box, keypoints):
                yield cut_out(read_image(photo.path), box, keypoints)


def _stands_in_full_view(box: Floats, keypoints: Floats) -> bool:
    width, height = box[2:] - box[:2]
    body = keypoints[_TORSO + _LEGS, 2]
    in_view = (body > 0).all() and (body == 2).sum() >= 6
    return bool(in_view and height >= max(_SHORTEST_PX, 1.5 * width))


def cut_out(image: Image, box: Floats, keypoints: Floats) -> Image:
    """GrabCut, seeded with the skeleton, since the labels hold no outlines."""
    scale = _HEIGHT_PX / (box[3] - box[1])
    width = max(4, round((box[2] - box[0]) * scale))
    shift = _MARGIN_PX - box[:2] * scale
    if scale < 0.7:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), 0.4 / scale), np.uint8)
    warp = np.array([[scale, 0, shift[0]], [0, scale, shift[1]]], np.float64)
    size = (width + 2 * _MARGIN_PX, _HEIGHT_PX + 2 * _MARGIN_PX)
    patch = cv2.warpAffine(image, warp, size, borderMode=cv2.BORDER_REPLICATE)

    points = (keypoints[:, :2] * scale + shift).astype(np.int32)
    labelled = keypoints[:, 2] > 0
    neck = points[_TORSO[:2]].mean(axis=0).astype(np.int32)
    face = points[_FACE][labelled[_FACE]]
    crown = np.array([face[:, 0].mean() if len(face) else neck[0], _MARGIN_PX + 7], np.int32)
    bones = [points[[a, b]] for a, b in _LIMBS if labelled[a] and labelled[b]]
    bones += [np.stack([neck, crown]), points[[*_TORSO, _TORSO[0]]]]
    seeds = np.full(patch.shape[:2], cv2.GC_BGD, np.uint8)
    for label, thickness_px in ((cv2.GC_PR_BGD, 28), (cv2.GC_PR_FGD, 12), (cv2.GC_FGD, 4)):
        cv2.polylines(seeds, bones, False, (label,), thickness_px)
    cv2.fillConvexPoly(seeds, cv2.convexHull(points[_TORSO]), (cv2.GC_FGD,))
    seeds[[0, -1]] = seeds[:, [0, -1]] = cv2.GC_BGD
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(patch, seeds, (0, 0, *size), *models, 1, cv2.GC_INIT_WITH_MASK)
    mask = np.isin(seeds, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8) * np.uint8(255)
    rgba = np.dstack([patch, cv2.GaussianBlur(mask, (3, 3), 0)])
    return np.ascontiguousarray(rgba[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX], np.uint8)
