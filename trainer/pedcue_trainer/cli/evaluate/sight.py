from collections import Counter
from itertools import pairwise
from pathlib import Path

import click
from tqdm import tqdm

from pedcue.bundle import Bundle
from pedcue.messages import ALERTS, FrameMessage
from pedcue.sources.video import read_video
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.drive_logs import decide
from pedcue_trainer.evaluate.damages import DAMAGES, scaled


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
        rows = [(path.name, *_health(decide(read_video(path), bundle))) for path in videos]
        echo_table("Undamaged footage", ("", "frames", "ok", "changes", "reasons"), rows)
        return
    jaad = Jaad(shared_root() / "data/jaad")
    for name in names:
        frames = scaled(read_video(jaad.clip(name).video))
        clean = decide(frames, bundle)
        cued = [index for index, message in enumerate(clean) if message.cue in ALERTS]
        rows = [("clean", "0", *_health(clean)[1:])]
        for damage, spoil in tqdm(DAMAGES.items(), name, disable=None):
            messages = decide(spoil(frames), bundle)
            silent = sum(messages[index].cue == "none" for index in cued)
            rows.append((damage, str(silent), *_health(messages)[1:]))
        heading = ("", f"none, of {len(cued)} cued frames", "ok", "changes", "reasons")
        echo_table(name, heading, rows)


def _health(messages: list[FrameMessage]) -> tuple[str, ...]:
    """Frames, the share that are ok, how often the reason changes, and each reason's frames."""
    reasons = [message.reason for message in messages]
    counts = Counter(filter(None, reasons)).most_common()
    return (
        str(len(reasons)),
        f"{reasons.count(None) / len(reasons):.1%}",
        str(sum(before != after for before, after in pairwise(reasons))),
        ", ".join(f"{reason} {count}" for reason, count in counts),
    )
