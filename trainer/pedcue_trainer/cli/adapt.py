from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from pedcue.cli._options import EXISTING_FILE, force_option, start_logging
from pedcue.errors import PedcueError
from pedcue.settings.device import NetworkSize
from pedcue.sources.camera import is_camera, shown_name
from pedcue.sources.listing import list_footage
from pedcue_trainer.cli._options import gpu_option
from pedcue_trainer.cli._scoring import echo_table

if TYPE_CHECKING:
    from pedcue_trainer.detector.adapting import Adaptation


@click.command("adapt")
@click.argument("footage", nargs=-1, required=True)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A folder for the adapted detector.tflite, and for the work that a second run resumes.",
)
@click.option(
    "--network", type=click.Choice(get_args(NetworkSize)), default="full", show_default=True
)
@click.option(
    "--frames",
    type=click.IntRange(20, 100_000),
    default=500,
    show_default=True,
    help="How many frames the teacher labels, at most.",
)
@click.option("--steps", type=click.IntRange(1), default=1500, show_default=True)
@click.option(
    "--teacher", type=EXISTING_FILE, help="A detector (.tflite) to label with, in place of DETR."
)
@gpu_option
@force_option
def command(
    footage: tuple[str, ...],
    out: Path,
    network: NetworkSize,
    frames: int,
    steps: int,
    teacher: Path | None,
) -> None:
    """Adapt the street network to your own camera. No labels are needed.

    FOOTAGE is videos, a dashcam's card or folders of images. Run it again to resume.
    """
    from pedcue_trainer.detector.adapting import adapt  # loads PyTorch
    from pedcue_trainer.detector.data.teachers import Teachers

    start_logging()
    if camera := next(filter(is_camera, footage), None):
        raise PedcueError(f"{shown_name(camera)}: `pedcue record` a drive first, and adapt to that")
    paths = list(dict.fromkeys(list_footage(footage)))
    _report(adapt(paths, out, network, Teachers(teacher), frames, steps))


def _report(result: "Adaptation") -> None:
    from pedcue_trainer.detector.adapting import FEWEST_PEOPLE
    from pedcue_trainer.evaluate.detection import summarise

    click.echo(f"Trained on {result.trained_frames} frames, and wrote {result.model}.")
    if (people := int(result.before["counted"].sum())) < FEWEST_PEOPLE:
        click.echo(
            f"The {result.held_out_frames} frames that were held out show {people} people, too few "
            "to tell whether it is better or worse. Keep the default, or add more footage."
        )
        return
    before, after = summarise(result.before), summarise(result.after)
    echo_table(
        f"{people} model-labelled people in {result.held_out_frames} frames that were held out, "
        "with 95% intervals",
        ("", "before", "after"),
        [(name, f"{before[name]:.2f}", f"{after[name]:.2f}") for name in before],
    )
    if round(after["AP"].value, 2) < round(before["AP"].value, 2):
        click.echo(
            "\nThe adapted network is WORSE than the default on your footage. Do not use it."
        )
    elif round(after["AP"].value, 2) == round(before["AP"].value, 2):
        click.echo("\nThe adapted network is no better than the default on your footage.")
    else:
        click.echo(f"\nIt does better. To try it: pedcue run FOOTAGE --model {result.model.parent}")
