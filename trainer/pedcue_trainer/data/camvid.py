"""CamVid (Brostow, Fauqueur and Cipolla, 2008) in SegNet's layout: stills with index masks."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from pedcue.errors import PedcueError
from pedcue.records import Boxes, Flags, Image

ROAD, PEDESTRIAN, CYCLIST = 3, 9, 10
TEST_SEQUENCE = "Seq05VD"
"""The official splits share drives, so one whole drive is kept for testing instead."""


@dataclass(frozen=True)
class MaskedStill:
    image: Path
    mask: Path

    @property
    def sequence(self) -> str:
        return self.image.stem.partition("_")[0]

    def read_mask(self) -> Image:
        with PIL.Image.open(self.mask) as mask:
            return np.asarray(mask, np.uint8)


def stills(root: Path) -> list[MaskedStill]:
    """In order of sequence, then time."""
    masks = sorted(root.glob("*annot/*.png"), key=lambda path: path.name)
    if not masks:
        raise PedcueError(f"{root}: not CamVid: it has no masks in trainannot/")
    return [
        MaskedStill(root / each.parent.name.removesuffix("annot") / each.name, each)
        for each in masks
    ]


def held_out_stills(root: Path) -> list[MaskedStill]:
    return [each for each in stills(root) if each.sequence == TEST_SEQUENCE]


def patches(flags: Flags) -> Boxes:
    """The box around each connected patch of a mask."""
    stats = cv2.connectedComponentsWithStats(flags.astype(np.uint8))[2][1:]
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(np.float32)
