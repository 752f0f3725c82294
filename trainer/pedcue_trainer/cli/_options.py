"""Arguments that several commands share."""

from pathlib import Path

import click

from pedcue.errors import PedcueError
from pedcue.sources.camera import is_camera, shown_name
from pedcue.sources.listing import list_footage

recipe_argument = click.argument(
    "recipe", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
run_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder of the checkpoint and the compiled model.  [default: runs/RECIPE]",
)


def _use_gpu(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        from pedcue_trainer.nn.hardware import use_gpu  # loads PyTorch

        use_gpu()


gpu_option = click.option(
    "--gpu",
    is_flag=True,
    expose_value=False,
    callback=_use_gpu,
    help="Train a street network or a forest's backbone on a CUDA device.",
)


def recorded_footage(sources: tuple[str, ...]) -> list[Path]:
    """Each video and image once."""
    if camera := next(filter(is_camera, sources), None):
        raise PedcueError(f"{shown_name(camera)}: `pedcue record` a drive first, and give that")
    return list(dict.fromkeys(list_footage(sources)))


def run_folder(recipe: Path, out: Path | None) -> Path:
    return out or Path("runs") / recipe.stem
