import logging
import sys
from typing import TYPE_CHECKING

import click

from pedcue.cli._options import settings_options

if TYPE_CHECKING:
    from pedcue.settings import Settings

_MARKS = {"ok": "ok", "unused": "-", "failed": "FAIL"}
_INDENT = " " * 18


@click.command("doctor")
@click.option("--pins", is_flag=True, help="Instead, turn on each of the alert's pins in turn.")
@settings_options
def command(pins: bool, settings: "Settings") -> None:
    """Try the camera, the models, the inputs and the outputs, and say how to mend what fails."""
    if pins:
        from pedcue.diagnostics.pins import exercise_pins

        for line in exercise_pins(settings):
            click.echo(line)
        return
    try:
        from pedcue.diagnostics.doctor import run_checks
    except ImportError as error:
        raise click.ClickException(f"{error}. Install pedcue again.") from None

    logging.getLogger("pedcue").setLevel(logging.ERROR)
    failed = False
    for name, verdict, text, remedy in run_checks(settings):
        line = f"{_MARKS[verdict]:6}{name:12}{text}".replace("\n", f"\n{_INDENT}")
        click.secho(line, fg="red" if verdict == "failed" else None)
        if verdict == "failed":
            failed = True
            click.echo(_INDENT + remedy)
    sys.exit(failed)
