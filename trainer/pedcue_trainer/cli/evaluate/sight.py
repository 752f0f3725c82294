from pathlib import Path

import click

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.visibility import ReasonCounts, score_clean, score_damages


@click.command("sight")
@click.option(
    "--clip",
    "names",
    multiple=True,
    default=["video_0046"],
    show_default=True,
    help="A JAAD clip to damage.",
)
@click.option(
    "--clean",
    "videos",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Only say how much of this video is ok.",
)
@bundle_options
def command(names: tuple[str, ...], videos: tuple[Path, ...], bundle: Bundle) -> None:
    """Damage a clip, and count the frames that say `none` where the clean clip has a cue."""
    if videos:
        counts = [(path.name, score_clean(path, bundle)) for path in videos]
        rows = [(name, str(each.frames), *_cells(each)) for name, each in counts]
        echo_table("Undamaged footage", ("", "frames", "ok", "changes", "reasons"), rows)
        return
    jaad = Jaad(shared_root() / "data/jaad")
    for name in names:
        cued, scores = score_damages(jaad.clip(name).video, bundle)
        rows = [(damage, str(silent), *_cells(each)) for damage, (silent, each) in scores.items()]
        echo_table(name, ("", f"none, of {cued} cued frames", "ok", "changes", "reasons"), rows)


def _cells(counts: ReasonCounts) -> tuple[str, str, str]:
    reasons = ", ".join(f"{reason} {frames}" for reason, frames in counts.frames_by_reason)
    return f"{counts.ok_share:.1%}", str(counts.changes), reasons
