from pathlib import Path
from typing import TYPE_CHECKING

import click

from pedcue.cli._options import force_option, settings_options
from pedcue.cli._running import stop_on_signal
from pedcue.errors import PedcueError
from pedcue.storage.files import check_replaceable

if TYPE_CHECKING:
    from pedcue.settings import Settings


@click.command("record")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--source", help="picamera or /dev/videoN.  [default: capture.source]")
@click.option(
    "--seconds", type=click.FloatRange(min=0, min_open=True), help="[default: until Ctrl-C]"
)
@force_option
@settings_options
def command(file: Path, source: str | None, seconds: float | None, settings: "Settings") -> None:
    """Save plain footage in FILE (.mp4), as the service sees it, for calibrating and training.

    Stop the service first: a camera serves one program at a time.
    """
    from pedcue.recorder.filming import record
    from pedcue.sources.camera import is_camera, shown_name

    source = source or settings.capture.source
    if not is_camera(source):
        raise PedcueError(
            f"{shown_name(source)}: not a camera; name picamera, /dev/videoN or rtsp://"
        )
    if file.suffix.lower() != ".mp4":
        raise PedcueError(f"{file}: the recording is MP4, so its name must end in .mp4")
    check_replaceable(file)
    with stop_on_signal() as stop:
        frames, length_s = record(source, settings.capture, file, seconds, stop)
        click.echo(f"{file}: {frames} frames, {length_s:.1f} s")
