from pathlib import Path

import click

from pedcue.cli._options import force_option
from pedcue.errors import PedcueError
from pedcue.settings.toml import read_toml
from pedcue.storage.files import check_replaceable
from pedcue_trainer.cli._options import recipe_argument, run_folder, run_option
from pedcue_trainer.evaluate.recipe import score_recipe
from pedcue_trainer.evaluate.report import MARK, write_report
from pedcue_trainer.recipes.schema import load_recipe


@click.command("recipe")
@recipe_argument
@run_option
@force_option
def command(recipe: Path, out: Path | None) -> None:
    """Score a trained recipe on its test data, and write PART-report.html beside the model."""
    folder = run_folder(recipe, out)
    if other := {"detector": "detection", "crossing": "crossing"}.get(
        str(read_toml(recipe).get("kind"))
    ):
        raise PedcueError(
            f"{recipe}: score it with `pedcue-train evaluate {other} --model {folder}`"
        )
    page = folder / f"{load_recipe(recipe).part}-report.html"
    check_replaceable(page, MARK)
    results = score_recipe(recipe, folder)
    write_report(page, recipe.name, results)
    for axis, comparison in results.axes.items():
        for kind, scores in comparison.scores.items():
            click.echo(f"{axis.name}, {kind}: {scores.summary()}")
        if comparison.verdict:
            click.echo(f"{axis.name}: {comparison.verdict}")
    if results.is_model_labelled:
        click.echo("These labels are model-labelled: unless checked, they show only agreement.")
    for table in results.changed_tables:
        click.echo(f"{table} has changed since `fit`, which must run again to learn from it.")
    click.echo(f"Wrote {page}")
