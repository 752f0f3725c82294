from pathlib import Path

import click

from pedcue.cli._options import force_option
from pedcue_trainer.cli._options import recipe_argument, run_folder, run_option
from pedcue_trainer.jobs import job_for


@click.command("fit")
@recipe_argument
@run_option
@click.option("--gpu", is_flag=True, help="Train a street network or a stem on a CUDA device.")
@force_option
def command(recipe: Path, out: Path | None, gpu: bool) -> None:
    """Train the model that RECIPE describes and compile it. Run again to resume."""
    if gpu:
        from pedcue_trainer.hardware import use_gpu  # loads PyTorch

        use_gpu()
    job_for(recipe).fit(recipe, run_folder(recipe, out))
