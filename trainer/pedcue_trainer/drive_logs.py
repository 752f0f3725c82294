"""Turns footage into measurements once, so that its cues can be replayed without the networks."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from pedcue.bundle import Bundle
from pedcue.drivelog.reader import LoggedDrive
from pedcue.drivelog.writer import DriveLog
from pedcue.measurements import Measurements
from pedcue.messages import FrameMessage
from pedcue.outputs.report import Report
from pedcue.pipeline import Pipeline
from pedcue.records import Frame
from pedcue.settings import Settings
from pedcue.sources.video import read_video
from pedcue.storage.files import fingerprint
from pedcue.world import Models, World


def decide(
    frames: Iterable[Frame], bundle: Bundle, settings: Settings | None = None
) -> list[FrameMessage]:
    pipeline = Pipeline(settings, bundle, checks=False)
    return [pipeline.step(frame).message for frame in frames]


def measure(frames: Iterable[Frame], bundle: Bundle, settings: Settings) -> Iterator[Measurements]:
    pipeline = Pipeline(settings, bundle, checks=False)
    for frame in frames:
        pipeline.step(frame)
        assert pipeline.measured is not None
        yield pipeline.measured


def logged(video: Path, bundle: Bundle, folder: Path | None) -> list[Measurements]:
    """Measures the video at default settings. With a `folder`, a drive log there is the cache."""
    if folder is None:
        return list(measure(read_video(video), bundle, Settings()))
    if not (path := folder / f"{video.stem}-{fingerprint(video)}.mcap").exists():
        folder.mkdir(parents=True, exist_ok=True)
        pipeline, unfinished = Pipeline(bundle=bundle, checks=False), path.with_suffix(".part")
        with closing(DriveLog(unfinished, durable=False)) as log:
            for frame in read_video(video):
                log.send(Report.of(pipeline.step(frame), pipeline.measured, pipeline.world))
        unfinished.rename(path)
    return list(LoggedDrive(path).measurements())


def replay(
    drive: Iterable[Measurements], models: Models, settings: Settings | None = None
) -> list[FrameMessage]:
    world = World(settings or Settings(), models)
    return [world.step(measured).message for measured in drive]


def without_orientation(measured: Measurements) -> Measurements:
    """With head and body switched off."""
    if not (cycle := measured.cycle):
        return measured
    people = [replace(each, body=None, head=None) for each in cycle.detections]
    return replace(measured, cycle=replace(cycle, detections=people))


def without_road(measured: Measurements) -> Measurements:
    """As if no road were to be seen."""
    return replace(measured, cycle=measured.cycle and replace(measured.cycle, road=0.0))
