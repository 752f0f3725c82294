"""Options that several commands share."""

import functools
import json
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pedcue.storage.files import forcing

if TYPE_CHECKING:
    from pedcue.settings.layers import Layers

Command = Callable[..., None]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

config_option = click.option(
    "--config",
    "config_files",
    type=EXISTING_FILE,
    multiple=True,
    help="A settings file. May be repeated; later ones win.",
)
set_option = click.option(
    "--set",
    "assignments",
    metavar="SECTION.KEY=VALUE",
    multiple=True,
    help="One setting, which wins over every file. May be repeated.",
)
model_option = click.option(
    "--model", type=EXISTING_FOLDER, help="A folder of your own models, unsigned."
)
detector_option = click.option(
    "--detector", type=EXISTING_FILE, help="Another person detector (.tflite)."
)
force_option = click.option(
    "--force",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, force: context.with_resource(forcing(force)),
    help="Replace outputs that pedcue cannot tell for its own.",
)


def settings_options(command: Command) -> Command:
    """--config and --set, passed on as the `settings` that the service would run with.

    With no --config, the installed file is read.
    """

    @config_option
    @set_option
    @functools.wraps(command)
    def with_settings(
        config_files: tuple[Path, ...], assignments: tuple[str, ...], **arguments: Any
    ) -> None:
        from pedcue.update.effective_settings import effective_settings

        settings = effective_settings(installed_layers(config_files, assignments))
        start_logging()
        command(settings=settings, **arguments)

    return with_settings


def installed_layers(files: tuple[Path, ...], assignments: tuple[str, ...]) -> "Layers":
    from pedcue.settings import layers

    if not files and layers.SYSTEM_SETTINGS.exists():
        files = (layers.SYSTEM_SETTINGS,)
    return layers.Layers.read(files, assignments)


def text_assignments(texts: Mapping[str, object]) -> list[str]:
    """The --set for each setting that has a value, quoted so that it stays a text."""
    return [
        f"{name}={json.dumps(str(text), ensure_ascii=False)}"
        for name, text in texts.items()
        if text
    ]


def start_logging() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pedcue").setLevel(logging.INFO)
