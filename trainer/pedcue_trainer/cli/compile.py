from pathlib import Path

import click

from pedcue.cli._options import force_option
from pedcue_trainer.cli._options import recipe_argument, run_folder, run_option
from pedcue_trainer.recipes.jobs import job_for


@click.command("compile")
@recipe_argument
@run_option
@force_option
def command(recipe: Path, out: Path | None) -> None:
    """Write the int8 model again from RECIPE's checkpoint."""
    job_for(recipe).compile_model(recipe, run_folder(recipe, out))
