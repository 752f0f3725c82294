from pathlib import Path

import click
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue_trainer.cli._scoring import bundle_options, echo_table, logs_option
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.drives import DriveCounts, score_drive


@click.command("drives")
@click.argument("videos", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@logs_option
@bundle_options
def command(videos: tuple[Path, ...], logs: Path | None, bundle: Bundle) -> None:
    """Count the cues in ordinary drives, where nobody is ever in danger."""
    paths = videos or sorted((shared_root() / "data/drives").glob("*/*.mp4"))
    if not paths:
        raise click.UsageError(f"name some videos: {shared_root() / 'data/drives'} has none")
    rows = [
        (path.name, *_cells(score_drive(path, bundle, logs)))
        for path in tqdm(paths, "drives", disable=None)
    ]
    heading = ("", "frames", "people warned of", "tracks cued", "frames cued", "unknown")
    echo_table("Cued is caution or more", heading, rows)


def _cells(counts: DriveCounts) -> tuple[str, ...]:
    numbers = counts.frames, counts.people_warned, counts.tracks_cued
    return *map(str, numbers), f"{counts.cued_share:.1%}", f"{counts.unknown_share:.1%}"
