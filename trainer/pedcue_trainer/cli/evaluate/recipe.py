from pathlib import Path

import click

from pedcue.cli._options import force_option
from pedcue.errors import PedcueError
from pedcue.forest import Forest
from pedcue.settings.toml import read_toml
from pedcue.storage.files import check_replaceable
from pedcue_trainer.cli._options import recipe_argument, run_folder, run_option
from pedcue_trainer.data.dataset import label_tables, load_dataset
from pedcue_trainer.evaluate.baselines import default_scores
from pedcue_trainer.evaluate.report import MARK, write_report
from pedcue_trainer.models.base import NoCompiledForm
from pedcue_trainer.models.job import trained_model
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
    model, trained_on = trained_model(recipe, folder)
    samples = load_dataset(model.recipe, recipe, test_only=True, cache=folder / "cache").test
    if not samples:
        raise PedcueError(f"{recipe}: no test data; set split.test_share, or mark data for testing")
    if model.recipe.split.by != "random" and trained_on.people & {sample.who for sample in samples}:
        raise PedcueError(
            f"{recipe}: the data has changed since `fit`, and the model was trained on people who "
            "are now in the test set; run `fit` again"
        )
    try:
        forest = Forest(model.compiled())
    except NoCompiledForm:
        forest = None
    default = default_scores(model.recipe, recipe, samples, folder / "cache")
    for line in write_report(page, recipe.name, model, forest, samples, default):
        click.echo(line)
    tables = label_tables(model.recipe, recipe)
    if any(b"model-labelled" in table.read_bytes() for table in tables):
        click.echo("These labels are model-labelled: unless checked, they show only agreement.")
    for table in trained_on.changed(tables):
        click.echo(f"{table} has changed since `fit`, which must run again to learn from it.")
    click.echo(f"Wrote {page}")
