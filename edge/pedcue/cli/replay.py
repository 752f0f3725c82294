from pathlib import Path
from typing import Any

import click

from pedcue.cli._options import EXISTING_FILE, start_logging
from pedcue.cli._running import check_outputs, cue_options, link_assignments, stop_on_signal
from pedcue.errors import PedcueError


@click.command("replay")
@click.argument("logs", metavar="FILE.mcap...", nargs=-1, required=True, type=EXISTING_FILE)
@cue_options
def command(
    logs: tuple[Path, ...],
    config_files: tuple[Path, ...],
    assignments: tuple[str, ...],
    mqtt: str | None,
    serial: str | None,
    **options: Any,
) -> None:
    """Give the cues of a drive again, from the log that `run --log` wrote, or a recorder's pieces.

    The drive's own settings hold, except where --config or --set says otherwise.
    """
    start_logging()
    with stop_on_signal() as stop:
        from pedcue.drivelog.finding import find_drives
        from pedcue.drivelog.reader import LoggedDrive
        from pedcue.service import session
        from pedcue.settings.layers import Layers

        (first, *others), troubles, _ = find_drives(logs)
        if troubles:
            raise PedcueError("\n".join(troubles))
        if others:
            raise PedcueError(
                f"{others[0].paths[0]}: another drive than {first.paths[0]}; give one"
            )
        drive = LoggedDrive(*first.paths)
        layers = Layers.read(config_files, [*assignments, *link_assignments(mqtt, serial)])
        config = session.RunConfig([], layers.settings(drive.settings), **options)
        check_outputs({"--jsonl": config.jsonl}, [*logs, *config_files])
        session.replay(config, drive.reports(layers), stop)
