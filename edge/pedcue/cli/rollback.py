from typing import TYPE_CHECKING

import click

from pedcue.cli._options import settings_options
from pedcue.errors import PedcueError

if TYPE_CHECKING:
    from pedcue.settings import Settings


@click.command("rollback")
@settings_options
def command(settings: "Settings") -> None:
    """Go back to the models and settings that ran before the last update."""
    from pedcue.update.store import Store

    store = Store(settings.update.state_dir)
    store.become_owner()
    if not (slots := store.read().slots):
        raise PedcueError(f"{store.folder}: no update is installed, so there is nothing to undo")
    with store.edit() as state:
        state.roll_back(slots[0], "asked for with pedcue rollback")
    now = (
        f"version {state.current.version}"
        if state.current
        else "the default models and the unit's own settings"
    )
    click.echo(f"version {slots[0].version} is rolled back; now using {now}")
