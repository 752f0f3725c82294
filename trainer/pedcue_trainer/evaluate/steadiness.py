"""Whether a clip's cues survive perturbations that should not matter, such as a black frame."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.messages import ALERTS
from pedcue.records import Frame
from pedcue.sources.video import read_video
from pedcue_trainer.data.jaad import JaadClip
from pedcue_trainer.drive_logs import decide
from pedcue_trainer.evaluate.damages import encoded, scaled

_OTHER_CRF, _OTHER_SIZE_PX, _OTHER_FRAMES = 28, (640, 360), 45
_LEAD_FRAMES = 4
"""A black frame or a change of size comes this long before the first cued frame."""


KeptFrames = dict[str, tuple[int, int]]
"""For each perturbation: how many frames keep their cue, and how many had it in the clean run."""


def score_clips(clips: list[JaadClip], bundle: Bundle) -> dict[str, KeptFrames]:
    """Clips with no cue to keep are left out."""
    scores = {
        clip.name: score_clip(clip.video, clips[index - 1].video, bundle)
        for index, clip in enumerate(tqdm(clips, "clips", disable=None))
    }
    return {name: each for name, each in scores.items() if each}


def kept_shares(clips: Iterable[KeptFrames]) -> list[float]:
    """For each perturbation, over all the clips."""
    counts = np.sum([list(each.values()) for each in clips], axis=0)
    return [kept / cued for kept, cued in counts]


def score_clip(video: Path, other: Path, bundle: Bundle) -> KeptFrames:
    """Counts the frames at the clean run's highest cue. Empty if that is less than `caution`.

    A frame is kept if it has that cue, a higher one or `unknown`. `other` is the clip played first.
    """
    frames = scaled(read_video(video))
    cues = [message.cue for message in decide(frames, bundle)]
    if not (highest := next((cue for cue in reversed(ALERTS) if cue in cues), None)):
        return {}
    cued = [index for index, cue in enumerate(cues) if cue == highest]
    at = max(cued[0] - _LEAD_FRAMES, 1)
    black = replace(frames[at], image=np.zeros_like(frames[at].image))
    footage: dict[str, Iterable[Frame]] = {
        "one black frame": [*frames[:at], black, *frames[at + 1 :]],
        "another encoding": encoded(frames, _OTHER_CRF),
        "a change of size": chain(frames[:at], map(_smaller, frames[at:])),
        "another clip first": _after(scaled(islice(read_video(other), _OTHER_FRAMES)), frames),
    }
    outcomes = {}
    for name, perturbed in footage.items():
        messages = decide(perturbed, bundle)[-len(frames) :]
        kept = (messages[i].cue in (highest, "warning", "unknown") for i in cued)
        outcomes[name] = sum(kept), len(cued)
    return outcomes


def _smaller(frame: Frame) -> Frame:
    image = cv2.resize(frame.image, _OTHER_SIZE_PX, interpolation=cv2.INTER_AREA)
    return replace(frame, image=np.asarray(image, np.uint8))


def _after(first: list[Frame], frames: list[Frame]) -> Iterator[Frame]:
    yield from first
    start_s = first[-1].t_s + frames[1].t_s - frames[0].t_s
    yield from (replace(frame, t_s=frame.t_s + start_s) for frame in frames)
