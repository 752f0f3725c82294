from pathlib import Path

import click

from pedcue.bundle import Bundle
from pedcue.cli._options import EXISTING_FILE, config_option, set_option, start_logging
from pedcue.settings.layers import load_settings
from pedcue_trainer.cli._options import recorded_footage
from pedcue_trainer.cli._scoring import bundle_options


@click.command("label")
@click.argument("sources", nargs=-1, required=True)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="labels",
    show_default=True,
    help="A new folder for the crops, manifests, contact sheets and recipes.",
)
@click.option(
    "--every-s",
    type=click.FloatRange(min=0),
    default=0.25,
    show_default=True,
    help="Seconds between crops.",
)
@click.option("--boxes", type=EXISTING_FILE, help="Tracks or detections, in place of the detector.")
@click.option("--signals", type=EXISTING_FILE, help="The footage's speed, as for `pedcue run`.")
@config_option
@set_option
@bundle_options
def command(
    sources: tuple[str, ...],
    out: Path,
    every_s: float,
    boxes: Path | None,
    signals: Path | None,
    config_files: tuple[Path, ...],
    assignments: tuple[str, ...],
    bundle: Bundle,
) -> None:
    """Turn drives into model-labelled crops of bodies and heads, ready to train on.

    SOURCES are videos, a dashcam's card or folders of images. Run it again to resume.
    """
    from pedcue_trainer.labelling.folder import PEOPLE
    from pedcue_trainer.labelling.run import LabelConfig, label  # needs the extra

    start_logging()
    footage = recorded_footage(sources)
    settings = load_settings(config_files, assignments)
    rows, trouble = label(LabelConfig(footage, settings, boxes, signals, every_s), bundle, out)
    for part, count in rows.items():
        click.echo(f"{count:,} model-labelled crops in {out / part}.csv")
    click.echo(f"Check {out / 'sheets'}, and correct {out / PEOPLE}.")
    click.echo(f"Then: pedcue-train fit {out / 'body.toml'} --out my_models")
    if trouble:
        raise trouble
