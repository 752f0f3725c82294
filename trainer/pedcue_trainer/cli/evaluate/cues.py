from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.measurements import Measurements
from pedcue_trainer.cli._scoring import bundle_options, echo_table, logs_option
from pedcue_trainer.crossing.replay import sight_clip
from pedcue_trainer.data.jaad import Jaad, JaadClip
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.drive_logs import logged, replay, without_orientation, without_road
from pedcue_trainer.evaluate.cues import CueCounts

_WAYS = {
    "as shipped": lambda measured: measured,
    "head and body off": without_orientation,
    "road off": without_road,
}


@click.command("cues")
@click.option("--split", default="test", show_default=True, help="Which JAAD clips to score.")
@click.option(
    "--labels",
    is_flag=True,
    help="Score an official list, which has no video here, from its labels with simulated errors.",
)
@logs_option
@bundle_options
def command(split: str, labels: bool, logs: Path | None, bundle: Bundle) -> None:
    """Score the cues on JAAD, with no calibration: crossers in time, and bystanders left alone."""
    if labels:
        clips = Jaad(shared_root() / "data/jaad_all_labels.tar.xz").clips(f"default/{split}")
    else:
        clips = Jaad(shared_root() / "data/jaad").clips(split)
    tallies = {way: CueCounts() for way in _WAYS if not (labels and way == "road off")}
    for clip in tqdm(clips, "clips", disable=None):
        drive = _from_labels(clip) if labels else logged(clip.video, bundle, logs)
        for way, tally in tallies.items():
            tally.add(clip, replay(map(_WAYS[way], drive), bundle.world_models))
    figures, first = [tally.figures() for tally in tallies.values()], tallies["as shipped"]
    echo_table(
        f"JAAD {'labels' if labels else 'video'}, {len(clips)} clips: {len(first.in_time)} crossers"
        f" and {len(first.bystanders)} bystanders, with 95% intervals",
        ("", *tallies),
        [(name, *(f"{each[name]:.1%}" for each in figures)) for name in figures[0]],
    )
    click.echo(f"\n{np.mean(first.unknown):.1%} of the frames are unknown.")


def _from_labels(clip: JaadClip) -> list[Measurements]:
    sightings = sight_clip(clip, np.random.default_rng([*clip.name.encode()]))
    return list(sightings.drive(clip.size_px)) if sightings else []
