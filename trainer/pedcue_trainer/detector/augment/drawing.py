"""Draws planned crops on the training device. Images are [3, height, width], from 0 to 1."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from pedcue.perception.detector.model import PAD_LEVEL
from pedcue.records import Floats, Image
from pedcue.sources.images import read_image
from pedcue_trainer.detector.augment.lighting import relit
from pedcue_trainer.detector.augment.plan import Corners, CropPlan, Pane, Paste

ROAD_STRIDE = 4
_HELD_SHARE = 0.6  # of a GPU's free memory


class Batch(NamedTuple):
    images: Tensor
    """[crops, height, width, 3] levels."""
    people: Tensor
    """[crops, most boxes, 4], filled up with empty boxes far outside the crop; so is `ignored`."""
    ignored: Tensor
    roads: Tensor
    """Probabilities, at ROAD_STRIDE."""
    horizons_px: Tensor
    """NaN where the ground is not known."""

    def part(self, crops: slice) -> "Batch":
        return Batch(*(each[crops] for each in self))


class CropRenderer:
    """Decoded pictures are cached only on a GPU. On a CPU, decoding is not the slow part."""

    def __init__(self, cutouts: Sequence[Image], device: torch.device) -> None:
        self._device = device
        self._cutouts = [_premultiplied(each).to(device) for each in cutouts]
        self._held: dict[Path, Tensor] = {}
        on_gpu = device.type == "cuda"
        self._spare_bytes = _HELD_SHARE * torch.cuda.mem_get_info(device)[0] if on_gpu else 0

    def batch(self, plans: Sequence[CropPlan], rng: np.random.Generator) -> Batch:
        images = torch.stack([self.with_pastes(self.background(each), each) for each in plans])
        roads = torch.stack([self._road(each) for each in plans])
        rolls = [each.roll for each in plans]
        horizons = [math.nan if each.horizon_px is None else each.horizon_px for each in plans]
        return Batch(
            as_levels(relit(_rolled(images, rolls), rng)),
            _padded([each.people for each in plans]).to(self._device),
            _padded([each.ignored for each in plans]).to(self._device),
            _rolled(roads, rolls)[:, 0],
            torch.tensor(horizons, device=self._device),
        )

    def background(self, plan: CropPlan) -> Tensor:
        canvas = torch.full((3, *plan.size_px[::-1]), float(PAD_LEVEL), device=self._device)
        for pane in plan.panes:
            part = _within(self._pixels(pane.picture.path), pane.source)
            # Only a CPU scales bytes, and it does so much faster than floats.
            part = _scaled(part if part.is_cpu else part.float(), pane.target)
            _within(canvas, pane.target)[:] = part.flip(2) if pane.mirrored else part
        return canvas.div_(255)

    def with_pastes(self, image: Tensor, plan: CropPlan) -> Tensor:
        """Pastes the plan's people into `image` itself."""
        for paste in plan.pastes:
            shown = paste.target.clip(0, np.tile(plan.size_px, 2))
            if not (behind := _within(image, shown)).numel():
                continue
            person = _within(self._person(paste), shown - np.tile(paste.target[:2], 2))
            ambient, opacity = behind.mean(), person[3:]
            colours = person[:3] * paste.brightness * (2.8 * ambient + 0.2).clamp(max=1)
            behind.mul_(1 - opacity).add_(colours.lerp(ambient * opacity, paste.haze))
        return image

    def _person(self, paste: Paste) -> Tensor:
        cutout = self._cutouts[paste.cutout]
        if paste.form == "lying":
            cutout = cutout.mT
        elif paste.form == "scrap":
            third = cutout.shape[1] // 3
            cutout = cutout[:, third // 2 : -third].mT.flip(1)
        person = _scaled(cutout, paste.target)
        return person.flip(2) if paste.mirrored else person

    def _road(self, plan: CropPlan) -> Tensor:
        cells = np.array(plan.size_px) // ROAD_STRIDE
        pane = plan.panes[0]
        if plan.horizon_px is None or pane.picture.road is None:
            return torch.zeros(1, cells[1], cells[0], device=self._device)
        places = _places_in_picture(pane, cells).to(self._device)
        road = self._pixels(pane.picture.road)[None, :1] / 255
        road = functional.grid_sample(road, places, padding_mode="border", align_corners=False)[0]
        right, bottom = -(-pane.target[2:] // ROAD_STRIDE)
        road[:, bottom:] = road[:, :, right:] = 0
        return road

    def _pixels(self, path: Path) -> Tensor:
        if (pixels := self._held.get(path)) is None:
            pixels = torch.from_numpy(read_image(path)).to(self._device).permute(2, 0, 1)
            if pixels.numel() <= self._spare_bytes:
                self._held[path] = pixels
                self._spare_bytes -= pixels.numel()
        return pixels


def as_levels(images: Tensor) -> Tensor:
    """From 0 to 1 with the channels first, to bytes with the channels last."""
    return images.mul(255).round_().clamp_(0, 255).byte().movedim(-3, -1).contiguous()


def _within(image: Tensor, corners: Corners) -> Tensor:
    left, top, right, bottom = corners.tolist()
    return image[:, top:bottom, left:right]


def _scaled(image: Tensor, target: Corners) -> Tensor:
    size = (target[2:] - target[:2])[::-1].tolist()
    return functional.interpolate(image[None], size, mode="bilinear", antialias=True)[0]


def _places_in_picture(pane: Pane, cells: Corners) -> Tensor:
    """For `grid_sample`: where the middle of each cell of the road's grid lies in the picture."""
    whole = pane.in_crop(np.array([[0, 0, 1, 1]], np.float32))[0]
    x, y = ((np.arange(count) + 0.5) * ROAD_STRIDE for count in cells)
    x, y = (x - whole[0]) / (whole[2] - whole[0]), (y - whole[1]) / (whole[3] - whole[1])
    shares = np.stack(np.meshgrid(1 - x if pane.mirrored else x, y), axis=-1)
    return torch.tensor(2 * shares[None] - 1, dtype=torch.float32)


def _rolled(images: Tensor, rolls: list[float]) -> Tensor:
    if rows := [row for row, roll in enumerate(rolls) if roll]:
        shape, angles = images.shape[2] / images.shape[3], torch.tensor(rolls)[rows]
        cos, sin, zero = angles.cos(), angles.sin(), torch.zeros(len(rows))
        back = torch.stack([cos, sin * shape, zero, -sin / shape, cos, zero], 1).view(-1, 2, 3)
        size = [len(rows), *images.shape[1:]]
        places = functional.affine_grid(back.to(images.device), size, align_corners=False)
        images[rows] = functional.grid_sample(
            images[rows], places, padding_mode="border", align_corners=False
        )
    return images


def _premultiplied(cutout: Image) -> Tensor:
    """Multiplies colour by opacity, so that scaling mixes in nothing from outside the person."""
    rgba = torch.tensor(cutout).permute(2, 0, 1) / 255
    rgba[:3] *= rgba[3:]
    return rgba


def _padded(boxes: list[Floats]) -> Tensor:
    rows = [*(torch.tensor(each, dtype=torch.float32) for each in boxes), torch.zeros(1, 4)]
    return pad_sequence(rows, batch_first=True, padding_value=-1e3)[:-1]
