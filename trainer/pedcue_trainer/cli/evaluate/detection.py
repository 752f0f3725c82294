from collections.abc import Iterable, Iterator
from typing import cast, get_args

import click
import numpy as np

from pedcue.bundle import Bundle
from pedcue.records import Frame
from pedcue.sources.images import read_folder
from pedcue.sources.video import read_video
from pedcue_trainer.cli._scoring import bundle_options
from pedcue_trainer.data import kitti, stills
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root, streets_root
from pedcue_trainer.evaluate import detection
from pedcue_trainer.evaluate.damages import CONDITIONS, spoiled


@click.command("detection")
@click.option("--split", default="test", show_default=True, help="Which part of JAAD or BDD100K.")
@click.option("--kitti", "on_kitti", is_flag=True, help="Score KITTI sequence 17, not JAAD.")
@click.option(
    "--bdd",
    "light",
    type=click.Choice(["day", "night"]),
    help="Score the small sample of BDD100K in $PEDCUE_DATA instead.",
)
@click.option(
    "--stills",
    "still_set",
    type=click.Choice(["bdd-day", "bdd-night", "waymo"]),
    help="Score this set of $PEDCUE_STREETS instead.",
)
@click.option("--condition", type=click.Choice(list(CONDITIONS)), help="Spoil every frame first.")
@bundle_options
def command(
    split: str,
    on_kitti: bool,
    light: str | None,
    still_set: str | None,
    condition: str | None,
    bundle: Bundle,
) -> None:
    """Score the boxes that the pipeline reports, on the footage in $PEDCUE_DATA."""
    click.echo(bundle.detector.describe())
    footage: Iterable[tuple[detection.Truth, Iterable[Frame]]]
    if still_set:
        footage = map(detection.still_as_clip, _stills(still_set, split))
    elif light:
        footage = map(detection.still_as_clip, stills.bdd_sample(shared_root() / "data/bdd", light))
    else:
        footage = _kitti() if on_kitti else _jaad(split)
    outcomes, statuses = [], []
    for truth, frames in footage:
        rows, seen = detection.judge_clip(bundle, truth, spoiled(frames, condition))
        outcomes.append(rows)
        statuses += seen
        if not (light or still_set):
            found, counted, false = detection.count_boxes(rows)
            click.echo(f"{truth.name}: found {found} of {counted}, false {false}")
    click.echo(f"Status ok in {statuses.count('ok')} of {len(statuses)} frames")
    _report(np.concatenate(outcomes))


def _stills(name: str, split: str) -> Iterator[stills.Still]:
    if name == "waymo":
        return stills.waymo(streets_root() / "waymo")
    if split not in get_args(stills.Split):
        raise click.UsageError("the --split of BDD100K is test or validation")
    left_out = shared_root() / "data/bdd_rides_left_out.txt"
    frames = stills.bdd(streets_root() / "bdd", left_out, cast(stills.Split, split))
    return (each for each in frames if each.is_night == (name == "bdd-night"))


def _jaad(split: str) -> Iterator[tuple[detection.Truth, Iterator[Frame]]]:
    for clip in Jaad(shared_root() / "data/jaad").clips(split):
        yield detection.jaad_truth(clip), read_video(clip.video)


def _kitti() -> Iterator[tuple[detection.Truth, Iterator[Frame]]]:
    sequence = kitti.read_sequence(shared_root() / "data" / "kitti")
    yield detection.kitti_truth(sequence), read_folder(sequence.images, kitti.FPS)


def _report(outcomes: detection.Outcomes) -> None:
    click.echo("\nWith 95% intervals, from a bootstrap over people:")
    for name, estimate in detection.summarise(outcomes).items():
        click.echo(f"  {name:<10} {estimate:.3f}")
    click.echo("Recall of people in full view, by height in a frame of 1080 rows:")
    for name, (recall, boxes, people) in detection.recall_by_height(outcomes).items():
        click.echo(f"  {name:<12} {recall:.2f}  {boxes} boxes of {people} people")
