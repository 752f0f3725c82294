"""The labelled crop that every reader of data gives, and its labels as histograms."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pedcue.forest import Axis, CropFrontEnd, resample
from pedcue.geometry.angles import VIEWS, wrap_deg
from pedcue.records import Boxes, Floats, Image

# For augmentation, a patch is larger than the crop and has more detail, each by this factor.
_MARGIN = 1.5
_DETAIL = 1.5
# Past this height more detail only takes memory.
_DETAILED_UP_TO_PX = 144
VIEW_SPREAD_DEG = 25.0


class Guess(NamedTuple):
    """A value, and how far off it may be."""

    value: float
    spread: float = 0.0
    weight: float = 1.0


Label = str | tuple[Guess, ...]
"""A class, or one or more guesses. Coarse and exact labels differ only in their spread."""


SIDE_ON: Label = (Guess(90, 30), Guess(-90, 30))
"""Left or right."""


def view_label(view: str) -> Label:
    return (Guess(float(wrap_deg(90 * VIEWS.index(view))), VIEW_SPREAD_DEG),)


@dataclass(slots=True)
class CropSample:
    name: str
    person: str | None
    labels: dict[str, Label]
    """By axis name; an axis that is left out learns nothing from this sample."""
    height_px: float
    """The box's height in the original picture."""
    crop: Image
    """Exactly what the runtime would give the model."""
    patch: Image
    box: Boxes
    """In the patch's pixels, like `head`."""
    head: Boxes | None = None
    source: int = field(default=0)
    """Which entry of the recipe's data it came from."""

    @property
    def who(self) -> str:
        """The person's name. A sample that names no person counts as a person of its own."""
        return self.person.casefold() if self.person else os.path.abspath(self.name)  # noqa: PTH100


def cut_sample(
    front: CropFrontEnd,
    image: Image,
    box: ArrayLike,
    name: str,
    person: str | None,
    labels: dict[str, Label],
    head: ArrayLike | None = None,
) -> CropSample:
    box = np.asarray(box, np.float32)
    region = front.regions(box)
    centre, size = (region[:2] + region[2:]) / 2, (region[2:] - region[:2]) * _MARGIN
    detail = np.clip(_DETAILED_UP_TO_PX / front.height_px, 1, _DETAIL).item()
    scale = min(1.0, detail * _MARGIN * front.height_px / size[1])
    width_px, height_px = np.maximum(np.ceil(size * scale), 1).astype(int)
    corner = centre - np.array([width_px, height_px]) / scale / 2
    patch = resample(image, [*corner, *(2 * centre - corner)], (height_px, width_px))[0]

    def in_patch(outer: ArrayLike) -> Boxes:
        return ((np.asarray(outer) - np.tile(corner, 2)) * scale).astype(np.float32)

    return CropSample(
        name=name,
        person=person,
        labels=labels,
        height_px=float(box[3] - box[1]),
        crop=front.crops(image, box)[0],
        patch=patch,
        box=in_patch(box),
        head=None if head is None else in_patch(head),
    )


def data_digest(samples: list[CropSample], arrays: Iterable[np.ndarray] = ()) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    for sample in samples:
        digest.update(sample.crop.tobytes() + repr((sample.person, sample.labels)).encode())
    return digest.hexdigest()[:8]


def whole(image: Image) -> tuple[int, int, int, int]:
    return 0, 0, image.shape[1], image.shape[0]


def binned(axis: Axis, values: ArrayLike, spread: ArrayLike = 0.0) -> Floats:
    """[N, bins] histograms around `values`; an exact one is shared by its two nearest bins."""
    values = np.asarray(values, np.float64).reshape(-1, 1)
    if axis.kind == "circular":
        apart = np.abs(wrap_deg(axis.centres - values))
    else:
        apart = np.abs(axis.centres - np.clip(values, axis.centres[0], axis.centres[-1]))
    spread = np.asarray(spread).reshape(-1, 1)
    shares = np.where(
        spread > axis.step / 3,
        np.exp(-0.5 * (apart / np.maximum(spread, 1e-9)) ** 2),
        np.maximum(1 - apart / axis.step, 0),
    )
    return shares / shares.sum(axis=1, keepdims=True)


def histogram(axis: Axis, label: Label | None) -> Floats:
    """What a model should answer for this label; all zero if there is none."""
    if label is None:
        return np.zeros(axis.bins)
    if isinstance(label, str):
        return np.array([name.casefold() == label.casefold() for name in axis.classes], np.float64)
    values, spreads, weights = np.array(label).T
    return weights / weights.sum() @ binned(axis, values, spreads)


def mirrored_bins(axis: Axis) -> list[int]:
    """Where each bin goes in a mirror: yaw, roll and x change sign, and left and right swap."""
    if axis.kind == "class":
        names = [name.casefold() for name in axis.classes]
        swapped = ["left".join(p.replace("left", "right") for p in n.split("right")) for n in names]
        # With no "upleft" beside it, "upright" is a posture and not a direction.
        swapped = [
            "upright" if name == "upleft" and name not in names else name for name in swapped
        ]
        return [names.index(name) if name in names else -1 for name in swapped]
    if axis.name not in ("yaw", "roll", "head_yaw", "head_x"):
        return list(range(axis.bins))
    shares = binned(axis, -axis.centres)
    inside = axis.kind == "circular" or np.isclose(axis.centres[0], -axis.centres[-1])
    return np.where((shares.max(axis=1) > 0.999) & inside, shares.argmax(axis=1), -1).tolist()
