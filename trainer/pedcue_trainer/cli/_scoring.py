"""What the commands that run a whole bundle share."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from pedcue.bundle import Bundle
from pedcue.cli._options import Command, detector_option, model_option
from pedcue.settings.device import NetworkSize

logs_option = click.option(
    "--logs",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep each clip's drive log in this folder, and replay those that are there already.",
)


def bundle_options(command: Command) -> Command:
    """--model, --detector and --network, passed on as `bundle`."""

    @model_option
    @detector_option
    @click.option(
        "--network",
        type=click.Choice(get_args(NetworkSize)),
        default="full",
        show_default=True,
        help="Which of the bundle's street networks.",
    )
    @functools.wraps(command)
    def with_bundle(
        model: Path | None, detector: Path | None, network: NetworkSize, **arguments: Any
    ) -> None:
        command(bundle=Bundle.load(model, detector=detector, network=network), **arguments)

    return with_bundle


def echo_table(title: str, heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In Markdown, with the columns lined up."""
    lines = [heading, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    click.echo(f"\n{title}\n")
    for line in lines:
        click.echo(f"| {' | '.join(map(str.ljust, line, widths))} |")
