from pathlib import Path

import click

from pedcue.bundle import Bundle
from pedcue.cli._options import EXISTING_FOLDER
from pedcue_trainer.cli._scoring import bundle_options, echo_table
from pedcue_trainer.evaluate.road import score_road


@click.command("road")
@click.option(
    "--camvid", "camvid_root", type=EXISTING_FOLDER, help="Score CamVid's test drive too."
)
@bundle_options
def command(camvid_root: Path | None, bundle: Bundle) -> None:
    """Score the road map: against the teacher on JAAD, and against exact masks elsewhere."""
    scores = score_road(bundle, camvid_root)
    rows = [(name, f"{iou:.2f}") for name, iou in scores.items()]
    echo_table("With 95% intervals over clips or stretches", ("", "road IoU"), rows)
