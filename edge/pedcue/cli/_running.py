"""What `run`, `demo` and `replay` share: options, and the way from those to a finished run."""

import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import combinations
from pathlib import Path
from typing import Any

import click

from pedcue.cli._options import (
    EXISTING_FILE,
    Command,
    config_option,
    detector_option,
    force_option,
    model_option,
    set_option,
    start_logging,
    text_assignments,
)
from pedcue.errors import PedcueError

_OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
camera_option = click.option(
    "--camera",
    "cameras",
    metavar="NAME=SOURCE",
    multiple=True,
    help="A further camera, such as right or rear. May be given twice.",
)
_CUE_OPTIONS = (
    config_option,
    set_option,
    click.option(
        "--jsonl",
        type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
        help="Write one JSON line for each frame; - is standard output.",
    ),
    click.option("--mqtt", metavar="mqtt://HOST:PORT", help="Publish to this broker."),
    click.option("--serial", metavar="PORT", help="Send sentences to this serial port."),
    click.option("--realtime", is_flag=True, help="Play a file no faster than it was recorded."),
    force_option,
)
_PICTURE_OPTIONS = (
    click.option(
        "--video", type=_OUTPUT_FILE, help="Write the footage with the cues drawn on it (.mp4)."
    ),
    click.option(
        "--log", type=_OUTPUT_FILE, help="Write the drive log (.mcap), which has no pictures."
    ),
    camera_option,
    detector_option,
    model_option,
    click.option(
        "--boxes", type=EXISTING_FILE, help="Tracks or detections, in place of the detector."
    ),
    click.option(
        "--signals", type=EXISTING_FILE, help="The footage's speed: a candump or NMEA log, or CSV."
    ),
    click.option("--loop", is_flag=True, help="Play a file again and again."),
)


def cue_options(command: Command) -> Command:
    """Adds the options that need no pictures."""
    return reduce(lambda inner, option: option(inner), reversed(_CUE_OPTIONS), command)


def run_options(command: Command) -> Command:
    """Adds every option of `pedcue run`; hand their values on to `run_sources`."""
    return cue_options(
        reduce(lambda inner, option: option(inner), reversed(_PICTURE_OPTIONS), command)
    )


def run_sources(
    sources: Sequence[str | Path],
    *,
    config_files: Sequence[Path],
    assignments: Sequence[str],
    mqtt: str | None,
    serial: str | None,
    cameras: Sequence[str] = (),
    **options: Any,
) -> None:
    start_logging()
    with stop_on_signal() as stop:
        from pedcue.service import session
        from pedcue.settings.layers import Layers

        links = link_assignments(mqtt, serial)
        layers = Layers.read(config_files, [*assignments, *camera_sources(cameras), *links])
        settings = layers.settings()
        if not (sources or config_files or assignments):
            raise click.UsageError("Name a SOURCE: a video, a folder, picamera or /dev/videoN.")
        config = session.RunConfig(
            [*map(str, sources)] or [settings.capture.source], settings, layers, **options
        )
        inputs = [
            *config.sources,
            *(camera.source for camera in settings.cameras.values()),
            *config_files,
            config.boxes,
            config.signals,
            config.detector,
            config.model,
        ]
        outputs = {"--jsonl": config.jsonl, "--video": config.video, "--log": config.log}
        check_outputs(outputs, [Path(path) for path in inputs if path])
        session.run(config, stop)


def link_assignments(mqtt: str | None, serial: str | None) -> list[str]:
    """Turns --mqtt and --serial into assignments to the settings."""
    return text_assignments({"mqtt.url": mqtt, "serial.port": serial})


def camera_sources(cameras: Sequence[str]) -> list[str]:
    """Turns each --camera NAME=SOURCE into an assignment to the settings."""
    sources = {}
    for name, _, source in (each.partition("=") for each in cameras):
        if not (re.fullmatch(r"[\w-]+", name) and source):
            raise click.UsageError("--camera takes NAME=SOURCE, as in rear=rear.mp4")
        if name in sources:
            raise click.UsageError(f"--camera {name} is given twice; name its clips' folder once")
        sources[name] = source
    return text_assignments({f"cameras.{name}.source": each for name, each in sources.items()})


@contextmanager
def stop_on_signal() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM asks for a clean stop; a second one is not waited for."""
    stop, received = threading.Event(), []

    def on_signal(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        received.append(number)
        stop.set()

    before = {
        number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if signal.SIGINT in received:
        sys.exit(128 + signal.SIGINT)


def check_outputs(by_option: dict[str, Path | None], inputs: list[Path]) -> None:
    outputs = {option: path for option, path in by_option.items() if path}
    for option, suffix in (("--video", "mp4"), ("--log", "mcap")):
        if (path := outputs.get(option)) and path.suffix.lower() != f".{suffix}":
            raise PedcueError(
                f"{path}: {option} writes {suffix.upper()}, so its name must end in .{suffix}"
            )
    for one, other in combinations(outputs, 2):
        if _same_file(outputs[one], outputs[other]):
            raise PedcueError(f"{outputs[other]}: {one} and {other} cannot be the same file")
    if any(output.is_file() for output in outputs.values()):  # listing a card opens every clip
        inputs += [path for folder in inputs if folder.is_dir() for path in _read_from(folder)]
    for output in outputs.values():
        if not output.parent.is_dir():
            raise PedcueError(f"{output}: there is no folder {output.parent}")
        if output.is_file() and any(_same_file(output, path) for path in inputs):
            raise PedcueError(f"{output}: this is an input, and would be overwritten")


def _read_from(folder: Path) -> list[Path]:
    from pedcue.bundle import MODEL_FILES
    from pedcue.sources.images import list_images
    from pedcue.sources.listing import list_clips

    return [*list_images(folder), *list_clips(folder), *(folder / name for name in MODEL_FILES)]


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
