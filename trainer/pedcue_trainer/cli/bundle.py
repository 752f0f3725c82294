from pathlib import Path

import click

from pedcue.cli._options import EXISTING_FILE, EXISTING_FOLDER, force_option


@click.command("bundle")
@click.argument("models", type=EXISTING_FOLDER, required=False)
@click.option("--settings", type=EXISTING_FILE, help="Settings for the whole fleet (.toml).")
@click.option("--key", type=EXISTING_FILE, required=True, help="signing.key, from keygen.")
@click.option("--version", type=int, required=True, help="Higher than any the vehicles have had.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The top of a USB stick.",
)
@force_option
def command(models: Path | None, settings: Path | None, key: Path, version: int, out: Path) -> None:
    """Test the models in the folder MODELS, and sign them, or --settings, or both."""
    from pedcue_trainer.export.signing import left_out, write_update

    if not (models or settings):
        raise click.UsageError("Name a folder of MODELS, or --settings, or both.")
    folder, names = write_update(models, key, version, out, settings)
    if models and (others := left_out(models, settings)):
        click.echo(
            f"{models}: these are not models, and are left out: {', '.join(others)}", err=True
        )
    click.echo(f"{folder}: version {version}, with {', '.join(names)}")
