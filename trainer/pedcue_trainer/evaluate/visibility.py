"""Whether damage to the picture is reported."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.messages import ALERTS, Reason
from pedcue.sources.video import read_video
from pedcue_trainer.drive_logs import decide
from pedcue_trainer.evaluate.damages import DAMAGES, scaled


class DamageScore(NamedTuple):
    silent_frames: int
    """Those that say `none` where the clean clip has `caution` or `warning`."""
    frames_by_reason: list[tuple[Reason | None, int]]
    """The commonest first."""


def score_damages(video: Path, bundle: Bundle) -> tuple[int, dict[str, DamageScore]]:
    """The number of cued frames in the clean clip, and a score for each damage."""
    frames = scaled(read_video(video))
    cued = [index for index, each in enumerate(decide(frames, bundle)) if each.cue in ALERTS]
    scores = {}
    for name, damage in tqdm(DAMAGES.items(), video.stem, disable=None):
        messages = decide(damage(frames), bundle)
        silent = sum(messages[index].cue == "none" for index in cued)
        scores[name] = DamageScore(silent, Counter(each.reason for each in messages).most_common())
    return len(cued), scores
