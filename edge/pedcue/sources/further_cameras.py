"""Live cameras beside the front one. Each has a thread of its own, so that none delays another."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from pedcue.errors import PedcueError
from pedcue.measurements import FurtherFrame
from pedcue.records import FRONT, Frame, Image
from pedcue.settings import Settings
from pedcue.sources.camera import is_camera, open_camera, with_distinct_sources
from pedcue.sources.camera_feed import CameraFeed
from pedcue.system.worker import Worker

log = logging.getLogger(__name__)

_POLL_S = 0.02
_STOP_S = 1.5  # a detection cycle on the slowest board

Measure = Callable[[str, Frame], FurtherFrame]


@dataclass
class GatheredFrames:
    """What the further cameras bring to one step."""

    frames: dict[str, Frame] = field(default_factory=dict)
    """Frames that the pipeline has yet to measure."""
    measured: list[FurtherFrame] = field(default_factory=list)
    images: dict[str, Image] = field(default_factory=dict)
    """The last measured picture of each camera that works."""


class _Result(NamedTuple):
    measured: FurtherFrame
    image: Image | None


class FurtherFeed:
    def __init__(self, name: str, feed: CameraFeed | None) -> None:
        """`feed` is None for a camera that has settings but no source. It is reported as absent."""
        self.name, self._feed = name, feed
        self._measure: Measure | None = None
        self._lock = threading.Lock()
        self._waiting: _Result | None = None
        self._image: Image | None = None
        self._error: Exception | None = None
        self._worker = Worker(f"camera {name}", self._work)

    def start(self) -> None:
        if self._feed:
            self._feed.start()
            self._worker.start()

    def measure_with(self, measure: Measure) -> None:
        """Frames are dropped until this is called, which needs the models."""
        self._measure = measure

    @property
    def has_cycle(self) -> bool:
        return bool((waiting := self._waiting) and waiting.measured.cycle)

    @property
    def works(self) -> bool:
        return self._image is not None

    def add_frame(self, gathered: GatheredFrames, t_s: float) -> None:
        """Adds this camera's newest result or fault to `gathered`. Raises what `measure` raised."""
        if self._error:
            raise self._error
        with self._lock:
            result, self._waiting = self._waiting, None
        try:
            trouble = self._feed.trouble() if self._feed else "no_camera"
        except PedcueError:  # a new process might help this one, but would blind the others
            trouble = "no_camera"
        if trouble:
            result = _Result(FurtherFrame(self.name, t_s, (trouble,)), None)
        if result:
            gathered.measured.append(result.measured)
            self._image = result.image
        if self._image is not None:
            gathered.images[self.name] = self._image

    def close(self) -> None:
        self._worker.stop(_STOP_S)
        if self._feed:
            self._feed.close()

    def _work(self) -> None:
        while self._feed and not (self._worker.stopping.is_set() or self._error):
            if frame := self._feed.take(_POLL_S):
                try:
                    self._measure_one(frame)
                except Exception as error:
                    self._error = error
                finally:
                    frame.release()

    def _measure_one(self, frame: Frame) -> None:
        measured = self._measure(self.name, frame) if self._measure else None
        if measured and (measured.cycle or measured.troubles):
            result = _Result(measured, frame.image.copy() if measured.cycle else None)
            with self._lock:
                self._waiting = result


def further_feeds(feeds: dict[str, CameraFeed], settings: Settings) -> list[FurtherFeed]:
    for name in settings.cameras.keys() - feeds.keys():
        log.warning("cameras.%s.source is not set, so its zones are unknown", name)
    return [FurtherFeed(name, feeds.get(name)) for name in settings.cameras]


def camera_feeds(front: str, settings: Settings) -> dict[str, CameraFeed]:
    """A feed for each camera. They share one clock, and are not yet started."""
    sources = {name: each.source for name, each in settings.cameras.items() if each.source}
    for name, source in sources.items():
        if not is_camera(source):
            raise PedcueError(f"the camera {name} must be live too, like the front one")
    started_s = time.monotonic()
    return {
        name: CameraFeed(source, partial(open_camera, source, settings.capture_of(name)), started_s)
        for name, source in with_distinct_sources({FRONT: front} | sources).items()
    }
