"""Cues in ordinary drives, where nobody is in danger and so every alert is needless."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pedcue.bundle import Bundle
from pedcue.messages import ALERTS
from pedcue_trainer.drive_logs import logged, replay


class DriveCounts(NamedTuple):
    """Cued means `caution` or `warning`. Shares are of the frames."""

    frames: int
    people_warned: int
    tracks_cued: int
    cued_share: float
    unknown_share: float


def score_drive(video: Path, bundle: Bundle, logs: Path | None = None) -> DriveCounts:
    messages = replay(logged(video, bundle, logs), bundle.world_models)
    people = [person for message in messages for person in message.pedestrians]
    return DriveCounts(
        frames=len(messages),
        people_warned=len({person.id for person in people if person.cue == "warning"}),
        tracks_cued=len({person.id for person in people if person.cue in ALERTS}),
        cued_share=float(np.mean([message.cue in ALERTS for message in messages])),
        unknown_share=float(np.mean([message.cue == "unknown" for message in messages])),
    )
