"""One run, put together: a source, the models and the outputs around the frame loop."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.inputs.health import InputHealth
from pedcue.inputs.live import LiveInputs
from pedcue.outputs import jsonl, status_file
from pedcue.outputs.background import Background
from pedcue.outputs.heartbeat import Heartbeat
from pedcue.outputs.journal import Journal
from pedcue.outputs.link import Link
from pedcue.outputs.live_pipe import LivePipe, is_pipe
from pedcue.outputs.report import Output, Report
from pedcue.outputs.terminal import Terminal
from pedcue.outputs.wiring import make_links
from pedcue.records import FRONT
from pedcue.service.loop import FrameLoop
from pedcue.service.rewiring import Rewiring
from pedcue.settings import Settings
from pedcue.settings.layers import Layers
from pedcue.sources.camera import is_camera
from pedcue.sources.file_feed import FileFeed
from pedcue.sources.further_cameras import camera_feeds, further_feeds
from pedcue.sources.mot import MotTracks
from pedcue.storage.files import ANNOTATED_VIDEO_NOTE, check_replaceable
from pedcue.update.model_manager import ModelManager
from pedcue.update.mounting_memory import MountingMemory

# A file is soon over, so its first frame gives a broker and a port this long to answer.
_FIRST_TRY_S = 1.0


@dataclass(frozen=True)
class RunConfig:
    sources: Sequence[str]
    settings: Settings
    layers: Layers | None = None
    """The layers that `settings` were merged from. An update's settings become one more."""
    model: Path | None = None
    detector: Path | None = None
    boxes: Path | None = None
    signals: Path | None = None
    jsonl: Path | None = None
    video: Path | None = None
    log: Path | None = None
    realtime: bool = False
    loop: bool = False
    extra_outputs: Sequence[Output] = ()


def run(config: RunConfig, stop: threading.Event) -> None:
    """Until the footage ends or `stop` is set."""
    live = any(map(is_camera, config.sources))
    if live and (len(config.sources) > 1 or config.boxes or config.signals):
        raise PedcueError("a camera goes alone: with no other source, --boxes or --signals")
    models = ModelManager(config.settings, config.model, config.detector, config.layers)
    with ExitStack() as stack:
        # A stop that has a known cause, such as a lost camera, is not the models' fault.
        known = (None, BrokenPipeError, PedcueError)
        stack.push(lambda kind, *_: models.close(orderly=kind in known))
        (_watch if live else _play)(config, models, stop, stack)


def replay(config: RunConfig, reports: Iterator[Report], stop: threading.Event) -> None:
    with ExitStack() as stack:
        outputs = _open_outputs(config, make_links(config.settings), stack)
        started_s = None
        for report in reports:
            if started_s is None:
                started_s = time.monotonic() - report.message.t
            if stop.wait(started_s + report.message.t - time.monotonic() if config.realtime else 0):
                return
            for output in outputs:
                output.send(report)


def _wire(config: RunConfig, stack: ExitStack) -> tuple[LiveInputs, list[Link]]:
    inputs = stack.enter_context(closing(LiveInputs(config.settings)))
    links = make_links(config.settings, inputs)
    inputs.start()
    return inputs, links


def _watch(
    config: RunConfig, models: ModelManager, stop: threading.Event, stack: ExitStack
) -> None:
    inputs, links = _wire(config, stack)
    source = config.sources[0]
    feeds = camera_feeds(source, config.settings)
    feed, further = feeds[FRONT], further_feeds(feeds, config.settings)
    stack.callback(feed.close)
    for camera in further:
        stack.callback(camera.close)
    rewiring = Rewiring(config.settings, inputs, links, feeds)
    outputs = _open_outputs(config, links, stack, inputs=inputs.health, rewiring=rewiring)
    memory = MountingMemory(Path(config.settings.update.state_dir), feed.name)
    stack.callback(memory.close)
    loop = FrameLoop(
        config.settings,
        models,
        outputs,
        stop,
        live=True,
        motion=inputs.motion,
        stamp=inputs.stamp,
        memory=memory,
        rewire=rewiring.follow,
    )
    feed.start()
    for camera in further:
        camera.start()
    models.start()
    loop.watch(feed, further)


def _play(config: RunConfig, models: ModelManager, stop: threading.Event, stack: ExitStack) -> None:
    from pedcue.inputs.footage_signals import FootageSignals, LoggedSignals
    from pedcue.sources.drive import Drive
    from pedcue.sources.further_footage import FurtherFootage, footage_of
    from pedcue.sources.listing import list_footage

    settings = config.settings
    footage = list_footage(config.sources, other_lenses_are_read=bool(settings.cameras))
    drive = Drive(footage, settings.camera.fps)
    inputs: LoggedSignals | FootageSignals
    if config.signals:
        inputs = LoggedSignals(config.signals, config.settings.can, drive)
        links = make_links(config.settings)
    else:
        live, links = _wire(config, stack)
        inputs = FootageSignals(live, drive)
    boxes = MotTracks(config.boxes) if config.boxes else None
    feed = FileFeed(drive, realtime=config.realtime, loop=config.loop)
    stack.callback(feed.close)
    further = []
    for name, camera in settings.cameras.items():
        clips = FurtherFootage(name, footage_of(name, settings, config.sources), camera.fps, drive)
        further.append(stack.enter_context(closing(clips)))
    if boxes:
        boxes.check_fit(feed.size_px)
    models.load_now()
    outputs = _open_outputs(config, links, stack, inputs=inputs.health)
    loop = FrameLoop(
        config.settings,
        models,
        outputs,
        stop,
        live=False,
        motion=inputs.motion,
        stamp=inputs.stamp,
    )
    feed.start()
    models.start()
    loop.play(feed, boxes, further)
    for clips in further:
        clips.check()
    if boxes and drive.frames_a_round:
        boxes.check_length(drive.frames_a_round)


def _check_replaceable(config: RunConfig) -> None:
    if config.jsonl and str(config.jsonl) != "-":
        check_replaceable(config.jsonl, jsonl.MARK)
    if config.video:
        check_replaceable(config.video, ANNOTATED_VIDEO_NOTE)
    if config.log:  # a camera's log is the only record of its drive
        check_replaceable(config.log)
    if path := config.settings.runtime.status_file:
        check_replaceable(Path(path), status_file.MARK)


def _open_outputs(
    config: RunConfig,
    links: list[Link],
    stack: ExitStack,
    *,
    inputs: Callable[[], list[InputHealth]] = list,
    rewiring: Rewiring | None = None,
) -> list[Output]:
    """The vehicle's links come first. A file run waits for its files; a camera never waits.

    Only a run on a camera has `rewiring`.
    """
    _check_replaceable(config)
    live = rewiring is not None
    outputs: list[Output] = []

    def add(output: Output) -> None:
        outputs.append(stack.enter_context(closing(output)))

    if rewiring:
        add(rewiring)
    for link in links:
        link.start()
        add(link)
        stack.push(link.note_ending)
    add(Heartbeat())
    if config.jsonl:
        lines = (LivePipe if live and is_pipe(config.jsonl) else jsonl.JsonLines)(config.jsonl)
        add(Background(lines) if live else lines)
    if config.video:
        from pedcue.outputs.overlay import OverlayVideo

        video = OverlayVideo(config.video)
        add(Background(video, pictures=True) if live else video)
    if config.log:
        from pedcue.drivelog.writer import DriveLog

        drive_log = DriveLog(config.log, durable=live)
        add(Background(drive_log) if live else drive_log)
        stack.push(drive_log.note_ending)
    watched: list[status_file.Watched] = [*links]
    if config.sources and config.settings.recorder.folder:
        from pedcue.recorder.outputs import recorder_outputs

        logs, recorders = recorder_outputs(
            config.settings.recorder, live=live, boxes_are_given=bool(config.boxes)
        )
        watched.append(logs)
        for recorder in recorders:
            add(recorder)
    for output in config.extra_outputs:
        add(output)

    def link_health() -> dict[str, str]:
        added = rewiring.added_links if rewiring else []
        return {each.name: each.problem or status_file.WORKING for each in (*added, *watched)}

    if path := config.settings.runtime.status_file:
        add(Background(status_file.StatusFile(Path(path), link_health, inputs)))
    shares_terminal = str(config.jsonl) == "-" and sys.stdout.isatty()
    terminal = Terminal(redraw=sys.stderr.isatty() and not shares_terminal)
    add(Background(terminal) if live else terminal)
    if live and not sys.stderr.isatty():
        add(Background(Journal()))
    if path and config.sources:
        from pedcue.tap.server import Tap

        add(Tap(Path(path), rewiring))
    for link in [] if live else links:
        link.wait_for_first_try(_FIRST_TRY_S)
    return outputs
