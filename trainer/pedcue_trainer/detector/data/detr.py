"""DETR (Carion et al., 2020) as the teacher of people: slow, but seldom fooled by a sign.

It runs on the whole picture and on two enlarged tiles. A box's score is its mean score over the
views that contain it.
"""

from typing import Any

import cv2
import numpy as np
import torch
from torch.nn.utils import fuse_conv_bn_weights

from pedcue.geometry.boxes import areas, intersections, iou
from pedcue.records import Detections, Flags, Floats, Image
from pedcue_trainer.detector.recipe import DETR
from pedcue_trainer.nn.hardware import fast_precision, training_device
from pedcue_trainer.nn.layers import normalised
from pedcue_trainer.nn.pretrained import from_hub, load_transformers

# Left, top, right and bottom, as shares of the picture.
_VIEWS = np.array([(0, 0, 1, 1), (0, 0.2, 0.58, 0.8), (0.42, 0.2, 1, 0.8)])
_VIEW_AREA_PX, _MOST_ENLARGEMENT = 672 * 1184, 2.5
_EDGE = 0.004
_PERSON, _VEHICLES = 1, [3, 6, 8]
_WEAKEST, _SURE_VEHICLE = 0.15, 0.9
_SAME_IOU, _INSIDE_SHARE = 0.5, 0.8
_SEATED_HEIGHT_PER_WIDTH = 1.4
# DETR is overconfident. These pairs map its scores to those of a one-stage detector.
_OWN_SCORES, _USUAL_SCORES = (0, 0.5, 0.85, 1), (0, 0.3, 0.65, 1)
_DOUBTFUL_SCORE, _BEYOND_DOUBT = 0.7, 0.97
# Its backbone is stored under timm's names, and timm does not import beside this PyTorch.
_FROM_TIMM = {
    r"model\.conv1": "model.embedder.embedder.convolution",
    r"model\.bn1": "model.embedder.embedder.normalization",
    **{rf"\.layer{n + 1}\.": f".encoder.stages.{n}.layers." for n in range(4)},
    **{rf"\.conv{n + 1}\.": f".layer.{n}.convolution." for n in range(3)},
    **{rf"\.bn{n + 1}\.": f".layer.{n}.normalization." for n in range(3)},
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
}


class Detr:
    def __init__(self) -> None:
        backbone = load_transformers().ResNetConfig(out_indices=[1, 2, 3, 4])
        model = from_hub(
            "DetrForObjectDetection", DETR, backbone_config=backbone, key_mapping=_FROM_TIMM
        )
        _fold_norms(model)
        self._model: Any = model.to(training_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def describe(self) -> str:
        return DETR

    def detect(self, image: Image) -> Detections:
        seen = [self._look(image, view) for view in _VIEWS]
        boxes, scores = agreed([(boxes, classes[:, _PERSON]) for boxes, classes in seen])
        vehicles, vehicle_scores = agreed(
            [(boxes, classes[:, _VEHICLES].sum(axis=1)) for boxes, classes in seen]
        )
        size_px = np.tile(image.shape[1::-1], 2)
        boxes, vehicles = boxes * size_px, vehicles[vehicle_scores > _SURE_VEHICLE] * size_px
        scores = np.where(_are_seated(boxes, vehicles), scores.clip(max=_DOUBTFUL_SCORE), scores)
        kept = ~_are_duplicates(boxes, scores)
        return Detections(
            boxes[kept].astype(np.float32), np.interp(scores[kept], _OWN_SCORES, _USUAL_SCORES)
        )

    @torch.no_grad()
    def _look(self, image: Image, view: Floats) -> tuple[Floats, Floats]:
        """Boxes as shares of the whole picture, and the probability of each class."""
        left, top, right, bottom = (view * np.tile(image.shape[1::-1], 2)).round().astype(int)
        part = image[top:bottom, left:right]
        scale = min((_VIEW_AREA_PX / part[..., 0].size) ** 0.5, _MOST_ENLARGEMENT)
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        pixels = torch.from_numpy(cv2.resize(part, None, fx=scale, fy=scale, interpolation=method))
        with fast_precision(training_device()):
            outputs = self._model(normalised(pixels[None].to(training_device())))
        # In bfloat16 a box's edges would be several pixels coarse.
        exact = self._model.bbox_predictor(outputs.last_hidden_state[0].float()).sigmoid()
        middles, sizes = np.hsplit(exact.cpu().numpy(), 2)
        boxes = np.hstack([middles - sizes / 2, middles + sizes / 2]).clip(0, 1)
        boxes = boxes * np.tile(view[2:] - view[:2], 2) + np.tile(view[:2], 2)
        return boxes, outputs.logits[0].float().softmax(-1).cpu().numpy()


def _fold_norms(model: Any) -> None:
    """Unfolded, the norms take three times as long as the convolutions before them."""
    for layer in model.modules():
        if hasattr(layer, "convolution"):
            conv, norm = layer.convolution, layer.normalization
            statistics = norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
            conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, None, *statistics)
            layer.normalization = torch.nn.Identity()


def agreed(found: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Merges the views' boxes and scores into one box for each thing, the best first.

    Its score is the mean over the views that contain it.
    """
    boxes, scores = (np.concatenate(each) for each in zip(*found, strict=True))
    views = np.repeat(np.arange(len(found)), [len(each) for each, _ in found])
    holds = _holds(boxes)
    free = (scores > _WEAKEST) & holds[views, np.arange(len(boxes))]
    overlaps, things = iou(boxes, boxes), []
    while free.any():
        first = np.argmax(scores * free)
        members = free & (overlaps[first] > _SAME_IOU)
        members[first] = True
        free &= ~members
        best = [scores[members & (views == view)].max(initial=0) for view in range(len(found))]
        box = np.average(boxes[members], axis=0, weights=scores[members] ** 4)
        things.append([*box, np.average(best, weights=holds[:, first] | np.greater(best, 0))])
    rows = np.array(sorted(things, key=lambda thing: -thing[4])).reshape(-1, 5)
    return rows[:, :4], rows[:, 4]


def _holds(boxes: Floats) -> Flags:
    """[views, boxes]: whether the box is clear of the edges at which the view cuts the picture."""
    low, high = _VIEWS[:, None, :2], _VIEWS[:, None, 2:]
    after = (boxes[:, :2] > low + _EDGE) | (low == 0)
    before = (boxes[:, 2:] < high - _EDGE) | (high == 1)
    return (after & before).all(axis=2)


def _are_seated(boxes: Floats, vehicles: Floats) -> Flags:
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    inside = intersections(boxes, vehicles).max(axis=1, initial=0) > _INSIDE_SHARE * areas(boxes)
    return inside & (height < _SEATED_HEIGHT_PER_WIDTH * width)


def _are_duplicates(boxes: Floats, scores: Floats) -> Flags:
    """Boxes in or around a stronger one. DETR gives such boxes for part of someone, or a pair."""
    smaller = np.minimum.outer(areas(boxes), areas(boxes))
    nested = intersections(boxes, boxes) > _INSIDE_SHARE * smaller
    return (nested & (scores > scores[:, None])).any(axis=1) & (scores < _BEYOND_DOUBT)
