from pathlib import Path

import click

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table, logs_option
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.cues import AS_SHIPPED, score_cues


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
    counts = score_cues(clips, bundle, from_labels=labels, logs=logs)
    figures, first = [each.figures() for each in counts.values()], counts[AS_SHIPPED]
    echo_table(
        f"JAAD {'labels' if labels else 'video'}, {len(clips)} clips: {len(first.in_time)} crossers"
        f" and {len(first.bystanders)} bystanders, with 95% intervals",
        ("", *counts),
        [(name, *(f"{each[name]:.1%}" for each in figures)) for name in figures[0]],
    )
    click.echo(f"\n{first.unknown_share:.1%} of the frames are unknown.")
