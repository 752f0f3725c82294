from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.messages import ALERTS, FrameMessage
from pedcue_trainer.cli._scoring import bundle_options, echo_table, logs_option
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.drive_logs import logged, replay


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
        (path.name, *_counts(replay(logged(path, bundle, logs), bundle.world_models)))
        for path in tqdm(paths, "drives", disable=None)
    ]
    heading = ("", "frames", "people warned of", "tracks cued", "frames cued", "unknown")
    echo_table("Cued is caution or more", heading, rows)


def _counts(messages: list[FrameMessage]) -> tuple[str, ...]:
    people = [person for message in messages for person in message.pedestrians]
    return (
        str(len(messages)),
        str(len({person.id for person in people if person.cue == "warning"})),
        str(len({person.id for person in people if person.cue in ALERTS})),
        f"{np.mean([message.cue in ALERTS for message in messages]):.1%}",
        f"{np.mean([message.cue == 'unknown' for message in messages]):.1%}",
    )
