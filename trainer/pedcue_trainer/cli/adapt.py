from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from pedcue.cli._options import EXISTING_FILE, force_option, start_logging
from pedcue.errors import PedcueError
from pedcue.settings.device import NetworkSize
from pedcue.storage.files import check_replaceable
from pedcue_trainer.cli._options import gpu_option, recorded_footage
from pedcue_trainer.cli._scoring import echo_table

if TYPE_CHECKING:
    from pedcue_trainer.detector.adapting import Adaptation

_UNPROVEN = "unproven"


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
@click.option(
    "--steps", type=click.IntRange(1), default=1500, show_default=True, help="Training steps."
)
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
    """Adapt the detector to your own camera. No labels are needed.

    FOOTAGE is videos, a dashcam's card or folders of images. Run it again to resume.
    """
    from pedcue_trainer.detector.adapting import adapt  # loads PyTorch
    from pedcue_trainer.detector.data.teachers import Teachers
    from pedcue_trainer.detector.job import MODEL, MODEL_MARK

    start_logging()
    paths = recorded_footage(footage)
    check_replaceable(out / _UNPROVEN / MODEL, MODEL_MARK)
    _conclude(result := adapt(paths, out, network, Teachers(teacher), frames, steps))
    if result.unreadable:
        raise PedcueError(
            f"{len(result.unreadable)} of {len(paths)} files could not be read and were left out, "
            f"such as {result.unreadable[0].name}"
        )


def _conclude(result: "Adaptation") -> None:
    """Leaves the detector where `run` and `bundle` take it from only if it has done better."""
    if _report(result):
        click.echo(f"To try it: pedcue run FOOTAGE --model {result.model.parent}")
        return
    (folder := result.model.with_name(_UNPROVEN)).mkdir(exist_ok=True)
    aside = result.model.replace(folder / result.model.name)
    click.echo(f"It is set aside as {aside}, so {result.model.parent} uses the default detector.")


def _report(result: "Adaptation") -> bool:
    """Gives whether the adapted detector is better."""
    from pedcue_trainer.detector.adapting import FEWEST_PEOPLE
    from pedcue_trainer.evaluate.detection import summarise

    click.echo(f"Trained on {result.trained_frames} frames.")
    if (people := int(result.before["counted"].sum())) < FEWEST_PEOPLE:
        click.echo(
            f"The {result.held_out_frames} frames that were held out show {people} people, too few "
            "to tell whether it is better or worse. Add more footage."
        )
        return False
    before, after = summarise(result.before), summarise(result.after)
    echo_table(
        f"{people} model-labelled people in {result.held_out_frames} frames that were held out, "
        "with 95% intervals",
        ("", "before", "after"),
        [(name, f"{before[name]:.2f}", f"{after[name]:.2f}") for name in before],
    )
    gain = round(after["AP"].value, 2) - round(before["AP"].value, 2)
    verdict = "better" if gain > 0 else "WORSE" if gain < 0 else "no better"
    click.echo(f"\nThe adapted detector is {verdict} than the default on your footage.")
    return gain > 0
