from pathlib import Path

import click


@click.command("inspect")
@click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))
def command(path: Path | None) -> None:
    """Check a model file or a folder of models, and describe it.

    With no PATH, the default bundle.
    """
    from pedcue.cli._models import describe_models

    describe_models(path)
