import sys
from typing import TYPE_CHECKING

import click

from pedcue.cli._options import settings_options

if TYPE_CHECKING:
    from pedcue.settings import Settings


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@settings_options
def command(as_json: bool, settings: "Settings") -> None:
    """Show how the service is doing, and which models and settings are installed."""
    import msgspec

    from pedcue.diagnostics.running import running_service
    from pedcue.outputs.status_file import WORKING
    from pedcue.settings.layers import sections_of
    from pedcue.update.fitting_folder import FittingFolder
    from pedcue.update.store import Store

    snapshot = running_service(settings)
    store = Store(settings.update.state_dir)
    state, outcome = store.read(), store.outcome()
    slots = {"trial": state.trial, "current": state.current, "previous": state.previous}
    versions = {
        part: {
            role: files_of(slot)[1] if slot or role == "current" else None
            for role, slot in slots.items()
        }
        for part, files_of in (("models", store.models_of), ("settings", store.settings_of))
    }
    fitted = FittingFolder(store.folder).read()
    if as_json:
        facts = {"service": snapshot, **versions, "update": outcome, "fitted": fitted}
        sys.stdout.buffer.write(msgspec.json.encode(facts) + b"\n")
        return
    if snapshot:
        click.echo(f"service  {snapshot.status.describe()}, {snapshot.fps:g} frames a second")
        for name, reasons in snapshot.status.cameras.items():
            click.echo(f"camera   {name}: {', '.join(reasons) or WORKING}")
        for name, health in snapshot.links.items():
            click.echo(f"output   {name}: {health}")
        for line in [line for each in snapshot.inputs for line in each.describe()] or ["none"]:
            click.echo(f"{'' if line.startswith(' ') else 'input':9}{line}")
    else:
        click.echo("service  not running")
    for part, unsigned in (("models", "default"), ("settings", "the unit's own")):
        held = (f"{role} {v or unsigned}" for role, v in versions[part].items() if v is not None)
        click.echo(f"{part:9}{', '.join(held)}")
    for heading, section in sections_of(fitted).items():
        values = ", ".join(f"{key} = {value}" for key, value in section.items())
        click.echo(f"fitted   [{heading}] {values}")
    click.echo(f"update   {outcome.describe() if outcome else 'none yet'}")
