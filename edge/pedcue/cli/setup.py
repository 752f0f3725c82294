import os
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from pedcue.cli._options import (
    config_option,
    installed_layers,
    set_option,
    start_logging,
    text_assignments,
)
from pedcue.cli._running import camera_option, camera_sources, stop_on_signal
from pedcue.cli.demo import CLIP
from pedcue.errors import PedcueError
from pedcue.setup.access import KEY_FILE, PORT, new_key, page_address, read_key


@click.command("setup")
@click.argument("source", required=False)
@click.option("--port", type=click.IntRange(0, 65535), help=f"0 takes any.  [default: {PORT}]")
@click.option(
    "--listen", metavar="ADDRESS", help="0.0.0.0 lets a phone reach it.  [default: 127.0.0.1]"
)
@click.option(
    "--idle-minutes",
    type=click.FloatRange(0, 120, min_open=True),
    help="It closes when unused for this long.  [default: 20]",
)
@camera_option
@config_option
@set_option
def command(
    source: str | None,
    port: int | None,
    listen: str | None,
    idle_minutes: float | None,
    cameras: tuple[str, ...],
    config_files: tuple[Path, ...],
    assignments: tuple[str, ...],
) -> None:
    """Open the page on which a unit is fitted with a phone, and print its address.

    On a unit it works beside the service. With a SOURCE, which is a video, a camera or the word
    demo, it runs on any desktop.
    """
    from pedcue.settings.layers import Layers
    from pedcue.setup import launch
    from pedcue.update.effective_settings import is_a_unit
    from pedcue.update.store import Store

    start_logging()
    if (
        not any(click.get_current_context().params.values())
        and port is None
        and launch.is_installed()
    ):
        return _print_codes(launch.open_on_unit(), installed_layers((), ()).settings().vehicle.name)
    from pedcue.setup.fitting import Fitting
    from pedcue.setup.server import PageServer

    with stop_on_signal() as stop, ExitStack() as stack:
        key, watch = new_key(), lambda: None
        if source:
            if source == "demo" and not Path(source).exists():
                source, config_files = str(CLIP), (CLIP.with_suffix(".toml"), *config_files)
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            given = {"capture.source": source, "runtime.status_file": str(folder / "status")}
            if is_trial := not is_a_unit(Layers.read(config_files, assignments)):
                given["update.state_dir"] = str(folder)
            own = [*assignments, *camera_sources(cameras), *text_assignments(given)]
            fitting = Fitting(Layers.read(config_files, own))
            run = launch.own_run(source, config_files, own, fitting.tap.status_file)
            watch = stack.enter_context(run)
            if is_trial:
                stack.callback(lambda: _print_saved(fitting.saved.folder.versions()))
        else:
            if cameras or not is_a_unit(layers := installed_layers(config_files, assignments)):
                raise PedcueError("this is no unit, so name a SOURCE, as in: pedcue setup demo")
            key = read_key() if os.access(KEY_FILE, os.R_OK) else key
            fitting = Fitting(layers)
            Store(fitting.saved.folder.path.parent).become_owner()
        listen = listen or "127.0.0.1"
        server = PageServer(fitting, key, listen, PORT if port is None else port, stop)
        host = f"{socket.gethostname()}.local" if listen == "0.0.0.0" else listen
        click.echo(page_address(key, host, server.port))
        server.serve(60 * (idle_minutes or 20), watch)


def _print_codes(key: str, unit_name: str | None) -> None:
    from pedcue.setup.label import as_text, codes_of

    click.echo(as_text(codes_of(key, unit_name)), nl=False)
    click.echo(f"Over a network cable: {page_address(key, f'{socket.gethostname()}.local')}")


def _print_saved(versions: list[Path]) -> None:
    """Prints the settings that were saved in a trial, whose folder is about to be deleted."""
    for path in versions[-1:]:
        click.echo("# Saved on the page. Put it in a file, for --config:")
        click.echo(path.read_text(encoding="utf-8").partition("\n")[2], nl=False)
