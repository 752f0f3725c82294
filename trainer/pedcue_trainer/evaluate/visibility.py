"""Whether damage to the picture is reported, and whether clean footage passes."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.messages import ALERTS, FrameMessage, Reason
from pedcue.sources.video import read_video
from pedcue_trainer.drive_logs import decide
from pedcue_trainer.evaluate.damages import DAMAGES, scaled


class ReasonCounts(NamedTuple):
    frames: int
    ok_share: float
    changes: int
    """How often the reason differs from that of the frame before."""
    frames_by_reason: list[tuple[Reason, int]]
    """The commonest first."""


class DamageScore(NamedTuple):
    silent_frames: int
    """Those that say `none` where the clean clip has `caution` or `warning`."""
    reasons: ReasonCounts


def score_clean(video: Path, bundle: Bundle) -> ReasonCounts:
    return _count_reasons(decide(read_video(video), bundle))


def score_damages(video: Path, bundle: Bundle) -> tuple[int, dict[str, DamageScore]]:
    """The number of cued frames in the clean clip, and a score for it and for each damage."""
    frames = scaled(read_video(video))
    clean = decide(frames, bundle)
    cued = [index for index, message in enumerate(clean) if message.cue in ALERTS]
    scores = {"clean": DamageScore(0, _count_reasons(clean))}
    for name, damage in tqdm(DAMAGES.items(), video.stem, disable=None):
        messages = decide(damage(frames), bundle)
        silent = sum(messages[index].cue == "none" for index in cued)
        scores[name] = DamageScore(silent, _count_reasons(messages))
    return len(cued), scores


def _count_reasons(messages: Iterable[FrameMessage]) -> ReasonCounts:
    reasons = [message.reason for message in messages]
    return ReasonCounts(
        frames=len(reasons),
        ok_share=reasons.count(None) / len(reasons),
        changes=sum(before != after for before, after in pairwise(reasons)),
        frames_by_reason=Counter(filter(None, reasons)).most_common(),
    )
