from typing import Any

import click

from pedcue.cli._running import run_options, run_sources


@click.command("run")
@click.argument("sources", metavar="SOURCE...", nargs=-1)
@run_options
def command(sources: tuple[str, ...], **options: Any) -> None:
    """Give cues for footage or a camera.

    SOURCE is a video file, a folder of clips or images, picamera, /dev/videoN, rtsp://...
    or - for a live stream on standard input. Several files are played in a row, as one drive.
    With --config it may be left to capture.source.
    Further cameras are named with --camera, or in the settings.
    """
    run_sources(sources, **options)
