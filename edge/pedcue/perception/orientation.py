"""Reads each box of one frame: a person or not, their posture and kind, and which way they face."""

import numpy as np

from pedcue.errors import PedcueError
from pedcue.forest import Axis, Crops, Forest
from pedcue.geometry.angles import YAW_BINS, YAW_CENTRES_DEG, wrap_deg
from pedcue.measurements import LYING_WIDTH_PER_HEIGHT
from pedcue.records import POSTURES, Boxes, Flags, Floats, Image, Readings

MIN_BODY_HEIGHT_PX = 24
MIN_HEAD_HEIGHT_PX = 7
MIN_HEAD_PRESENCE = 0.3
# A crop is too dark to read if even its bright parts stay below this level of 255.
MIN_BRIGHT_LEVEL = 16
# Of someone walking, in a box that fits them.
WIDTH_PER_HEIGHT = 0.45
_LYING_CROP = 1.4  # in the box's widths
_EDGE_PX = 2
FINDER_AXES = ("head_x", "head_y", "head_size")


class OrientationReader:
    def __init__(self, body: Forest, head: Forest, finder: Forest) -> None:
        self._body, self._head, self._finder = body, head, finder
        self._from_body_bins = _rebinning(yaw_axis(body, "body"))
        self._from_head_bins = _rebinning(yaw_axis(head, "head"))

    def read(self, image: Image, boxes: Boxes) -> Readings:
        readable = can_be_read(boxes, image)
        boxes = complete_boxes(boxes, len(image))
        crops = self._body.front.crops(image, boxes)
        answers, readable = self._body.histograms(crops), readable & is_lit(crops)
        head, head_read = self._read_heads(image, boxes)
        postures = [
            np.where(readable, _share(self._body, answers, each), np.nan) for each in POSTURES
        ]
        return Readings(
            body=answers["yaw"] @ self._from_body_bins,
            head=head,
            body_read=readable,
            head_read=head_read & readable,
            presence=np.where(readable, 1 - _share(self._body, answers, "background"), np.nan),
            riding=np.where(readable, _share(self._body, answers, "cyclist"), np.nan),
            posture=np.column_stack(postures),
        )

    def _read_heads(self, image: Image, people: Boxes) -> tuple[Floats, Flags]:
        heads = find_heads(self._finder, image, people)
        crops = self._head.front.crops(image, heads)
        answers = self._head.histograms(crops)
        readable = is_lit(crops) & _in_frame(heads, image)
        readable &= heads[:, 3] - heads[:, 1] >= MIN_HEAD_HEIGHT_PX
        readable &= ~np.less(1 - _share(self._head, answers, "background"), MIN_HEAD_PRESENCE)
        return answers["yaw"] @ self._from_head_bins, readable


def can_be_read(boxes: Boxes, image: Image) -> Flags:
    return ((boxes[:, 2:] - boxes[:, :2]).max(axis=1) >= MIN_BODY_HEIGHT_PX) & _in_frame(
        boxes, image
    )


def complete_boxes(boxes: Boxes, frame_height_px: int) -> Boxes:
    """Boxes of the shape that the forests read, which see a box's height and not its width.

    That of someone cut by the frame's lower edge is extended to where their feet would be. That of
    someone lying is made so tall that most of their length is seen.
    """
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    cut = boxes[:, 3] >= frame_height_px - _EDGE_PX
    lies = ~cut & (width > LYING_WIDTH_PER_HEIGHT * height)
    whole = boxes.copy()
    whole[:, 3] += cut * np.maximum(width / WIDTH_PER_HEIGHT - height, 0)
    whole[:, 1::2] += np.outer(lies * (_LYING_CROP * width - height), (-0.5, 0.5))
    return whole


def find_heads(finder: Forest, image: Image, people: Boxes) -> Boxes:
    """A square box on each person's head, chin to crown."""
    answers = finder.histograms(finder.front.crops(image, people))
    found = {}
    for axis in finder.axes:
        # Squared, since a histogram's tails pull its mean toward the usual place.
        peaked = answers[axis.name] ** 2
        found[axis.name] = peaked @ axis.centres / peaked.sum(axis=1)
    height_px = people[:, 3] - people[:, 1]
    x = (people[:, 0] + people[:, 2]) / 2 + found["head_x"] * height_px
    y = people[:, 1] + found["head_y"] * height_px
    half = np.exp2(found["head_size"]) * height_px / 2
    return np.array([x - half, y - half, x + half, y + half], np.float32).T


def head_placement(heads: Boxes, people: Boxes) -> dict[str, Floats]:
    """What a finder should answer: the inverse of `find_heads`."""
    height_px = people[:, 3] - people[:, 1]
    return {
        "head_x": (heads[:, 0] + heads[:, 2] - people[:, 0] - people[:, 2]) / 2 / height_px,
        "head_y": ((heads[:, 1] + heads[:, 3]) / 2 - people[:, 1]) / height_px,
        "head_size": np.log2((heads[:, 3] - heads[:, 1]) / height_px),
    }


def yaw_axis(forest: Forest, origin: str) -> Axis:
    for axis in forest.axes:
        if axis.name == "yaw" and axis.kind == "circular":
            return axis
    raise PedcueError(f"{origin}: a head or body model needs a circular axis named yaw")


def _rebinning(axis: Axis) -> Floats:
    """[axis.bins, YAW_BINS]: how much of each of a model's bins lies in each of ours."""
    apart_deg = np.abs(wrap_deg(axis.centres[:, None] - YAW_CENTRES_DEG))
    ours_deg, theirs_deg = 360 / YAW_BINS, abs(axis.step)
    overlap = np.clip((ours_deg + theirs_deg) / 2 - apart_deg, 1e-6, ours_deg)
    return overlap / overlap.sum(axis=1, keepdims=True)


def _share(forest: Forest, answers: dict[str, Floats], name: str) -> Floats | float:
    """The probability of the class of this name; NaN from a model that has none."""
    for axis in forest.axes:
        if name in axis.classes:
            return answers[axis.name][:, axis.classes.index(name)]
    return np.nan


def is_lit(crops: Crops) -> Flags:
    return crops.max(axis=(1, 2, 3)) >= MIN_BRIGHT_LEVEL


def _in_frame(boxes: Boxes, image: Image) -> Flags:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return np.all((centres >= 0) & (centres < image.shape[1::-1]), axis=1)
