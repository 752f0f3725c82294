from pathlib import Path

import click

from pedcue.cli._options import force_option, start_logging
from pedcue_trainer.cli._options import gpu_option, recipe_argument, run_folder, run_option
from pedcue_trainer.recipes.jobs import job_for


@click.command("fit")
@recipe_argument
@run_option
@gpu_option
@force_option
def command(recipe: Path, out: Path | None) -> None:
    """Train the model that RECIPE describes and compile it. Run again to resume."""
    start_logging()
    job_for(recipe).fit(recipe, run_folder(recipe, out))
