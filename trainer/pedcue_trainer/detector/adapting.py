"""Adapts the default street network to unlabelled footage, with no other data.

A teacher labels some of the frames. Only the layers that give people are trained, so the road and
the visibility stay as they are, and the backbone cannot forget the streets that it has seen.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import cv2
import numpy as np
import torch
from msgspec.structs import replace

from pedcue.bundle import Bundle
from pedcue.errors import PedcueError
from pedcue.settings.device import NetworkSize
from pedcue.sources.images import is_image, read_image
from pedcue.sources.video import read_video, sample_video, stated_frames
from pedcue_trainer.data.digests import digest
from pedcue_trainer.data.pictures import PictureFile
from pedcue_trainer.data.stills import Still
from pedcue_trainer.detector import job, weights
from pedcue_trainer.detector.data.cache import Work, cached, fingerprints
from pedcue_trainer.detector.data.dataset import PictureSource, StreetDataset
from pedcue_trainer.detector.data.teachers import Teachers
from pedcue_trainer.detector.export import write_tflite
from pedcue_trainer.detector.model.network import StreetNet
from pedcue_trainer.detector.model.training import train
from pedcue_trainer.detector.recipe import Training, default_recipe
from pedcue_trainer.evaluate import detection

log = logging.getLogger(__name__)

FEWEST_FRAMES, FEWEST_PEOPLE = 20, 10

# Neighbouring frames look alike, so whole stretches are held out, less a frame at each end.
_STRETCHES, _HELD_OUT = 10, (2, 7)
_PLAN = Training(
    0,
    start_from="default",
    batches_a_step=2,
    learning_rate=2e-4,
    backbone_rate_share=0,
    weight_decay=0,
)
# Halfway to the trained weights keeps most of their gain, and what the default knew elsewhere
# (Wortsman et al., 2022).
_ADAPTED_SHARE = 0.5


@dataclass(frozen=True)
class Adaptation:
    """Outcomes on the frames that were held out, against the teacher's labels."""

    model: Path
    trained_frames: int
    held_out_frames: int
    before: detection.Outcomes
    after: detection.Outcomes
    unreadable: tuple[Path, ...] = ()
    """The files of the footage that were left out."""


def adapt(
    footage: Sequence[Path],
    out_dir: Path,
    size: NetworkSize,
    teachers: Teachers,
    frames: int,
    steps: int,
) -> Adaptation:
    """Resumes from what `out_dir` holds for the same footage."""
    job.check_outputs(out_dir)
    cv2.setNumThreads(0)
    counts = [_frames_in(path) for path in footage]
    pictures = _labelled(footage, counts, frames, teachers, out_dir / "cache")
    training, held_out = split(pictures)
    if (people := sum(len(each.people) for each in training)) < FEWEST_PEOPLE:
        raise PedcueError(
            f"{footage[0]}: the teacher finds {people} people to learn from in this footage, and "
            f"{FEWEST_PEOPLE} are the least; add drives through a town"
        )
    recipe, dataset = default_recipe(size), StreetDataset([PictureSource(training)])
    torch.manual_seed(recipe.seed)
    weights.load_weights(network := StreetNet(size), default := weights.default_weights(size))
    start = {name: each.clone() for name, each in network.state_dict().items()}
    checkpoint = out_dir / "cache" / f"checkpoint-{digest([default, dataset])}.pt"
    train(network, dataset, replace(_PLAN, steps=steps, network=size), recipe.seed, checkpoint)
    for name, each in network.state_dict().items():
        if each.is_floating_point():
            each.lerp_(start[name], 1 - _ADAPTED_SHARE)

    weights.save_weights(network, out_dir / weights.FILE_NAME)
    path = out_dir / job.MODEL
    write_tflite(network, recipe.export, job.calibration_images(dataset, recipe), path)
    before, after = (
        _judged(each, held_out) for each in (Bundle.load(network=size), Bundle.load(detector=path))
    )
    unreadable = tuple(each for each, count in zip(footage, counts, strict=True) if not count)
    return Adaptation(path, len(training), len(held_out), before, after, unreadable)


def split(pictures: list[PictureFile]) -> tuple[list[PictureFile], list[PictureFile]]:
    """The pictures to train on, and those to hold out."""
    stretches = np.arange(len(pictures)) * _STRETCHES // len(pictures)
    held = np.isin(stretches, _HELD_OUT)
    beside = np.convolve(held, np.ones(3), "same") > 0
    return [*compress(pictures, ~beside)], [*compress(pictures, held)]


def _labelled(
    footage: Sequence[Path], counts: list[int], frames: int, teachers: Teachers, cache: Path
) -> list[PictureFile]:
    """At most `frames` frames, evenly spread over the footage, with the teacher's labels."""
    if sum(counts) < FEWEST_FRAMES:
        raise PedcueError(
            f"{footage[0]}: {sum(counts)} frames in all, and {FEWEST_FRAMES} are the least"
        )
    every = math.ceil(sum(counts) / frames)

    def work() -> Iterator[Work]:
        for path, before, count in zip(footage, np.cumsum([0, *counts]), counts, strict=False):
            if (first := int(-before % every)) >= count:
                continue
            if is_image(path):
                yield partial(teachers.labelled, read_image(path))
            else:
                chosen = sample_video(path, first, every)
                yield from (partial(teachers.labelled, image) for image in chosen)

    depends_on = fingerprints(footage), every, teachers.digest
    return cached(cache, "frames", depends_on, work(), math.ceil(sum(counts) / every))


def _frames_in(path: Path) -> int:
    """A file that cannot be read is named, and has none."""
    try:
        if is_image(path):
            read_image(path)
            return 1
        return stated_frames(path) or sum(1 for _ in read_video(path))
    except PedcueError as error:
        log.warning("%s; it is left out", error)
        return 0


def _judged(bundle: Bundle, pictures: list[PictureFile]) -> detection.Outcomes:
    outcomes = []
    for each in pictures:
        scale = np.tile(each.size_px, 2).astype(np.float32)
        still = Still(each.path.stem, read_image(each.path), each.people * scale)
        clip = detection.still_as_clip(still, each.ignored * scale)
        outcomes.append(detection.judge_clip(bundle, *clip)[0])
    return np.concatenate(outcomes)
