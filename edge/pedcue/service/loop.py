"""The frame loop: take a frame, step the pipeline, publish.

Only this loop sends heartbeats, so they stop if it hangs.
"""

import ctypes
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Protocol

from pedcue.errors import PedcueError
from pedcue.measurements import FurtherFrame, Mounting
from pedcue.messages import Reason, StatusMessage
from pedcue.outputs.report import FurtherView, Output, Report
from pedcue.perception.detection_stage import Detected
from pedcue.perception.effort import LoadShedder, Work
from pedcue.pipeline import Pipeline
from pedcue.records import Detections, Frame, Image, Stamp, Tracks, VehicleMotion
from pedcue.service.health import HealthMonitor
from pedcue.service.lookahead import Lookahead
from pedcue.service.vitals import Vitals
from pedcue.settings import Settings
from pedcue.sources.camera_feed import CameraFeed
from pedcue.sources.file_feed import FileFeed
from pedcue.sources.further_cameras import FurtherFeed, GatheredFrames
from pedcue.sources.mot import MotTracks
from pedcue.update.model_manager import ModelManager
from pedcue.update.mounting_memory import MountingMemory
from pedcue.world import Step

FAULT_EVERY_S = 0.1
_POLL_S = 0.02
_LATE_S = 0.05
"""No further camera waits longer than this for a frame of the front one."""
_TICK_S = 0.001
_STAMP_EVERY_S = 1.0
_WARM_AFTER_MESSAGES = 30


class Further(Protocol):
    name: str

    def add_frame(self, gathered: GatheredFrames, t_s: float) -> None: ...


class FrameLoop:
    def __init__(
        self,
        settings: Settings,
        models: ModelManager,
        outputs: Sequence[Output],
        stop: threading.Event,
        *,
        live: bool,
        motion: Callable[[float], VehicleMotion] = lambda t_s: VehicleMotion(),
        stamp: Callable[[float], Stamp] = Stamp,
        memory: MountingMemory | None = None,
        rewire: Callable[[Settings], None] = lambda settings: None,
    ) -> None:
        """`motion` and `stamp` are asked with a frame's time. `rewire` is given new settings."""
        self._pipeline = Pipeline(settings, live=live, checks=False)
        self._overlaps = settings.runtime.threads > 1
        self._shedder = LoadShedder()
        self._health = HealthMonitor(settings.runtime)
        self._vitals = Vitals()
        self._models = models
        self._has_models = False
        self._outputs = outputs
        self._motion = motion
        self._new_stamp, self._stamp = stamp, Stamp(-math.inf)
        self._memory = memory
        self._rewire = rewire
        self._further: Sequence[Further] = ()
        self._published_s = -math.inf
        self._stop = stop
        self._last_t_s = -math.inf

    def play(
        self, feed: FileFeed, boxes: MotTracks | None = None, further: Sequence[Further] = ()
    ) -> None:
        """One message for every frame of recorded footage."""
        self._further = further
        # Cameras share their cycles by what the last step found, so nothing can be detected ahead.
        with self._lookahead(feed, wanted=boxes is None and not further) as ahead:
            while not self._stop.is_set():
                if (ahead is None or ahead.exhausted) and feed.finished:
                    break
                self._switch_models()
                if ahead:
                    self._process_next(ahead)
                elif frame := feed.take(_POLL_S):
                    given = boxes.given_at(feed.index_in_footage(frame)) if boxes else {}
                    self._process(frame, **given)

    def watch(self, feed: CameraFeed, further: Sequence[FurtherFeed] = ()) -> None:
        """A message for the camera's newest frame, or a fault whenever there is none to give."""
        self._further = further
        self._fault_of_all("starting", feed.now_s())
        try:
            with self._lookahead(feed) as ahead:
                while not (self._stop.is_set() or feed.exhausted):
                    self._switch_models()
                    for camera in further if self._has_models else ():
                        camera.measure_with(self._pipeline.measure)
                    if not self._watch_one(feed, ahead):
                        self._go_on_without(feed, further)
        finally:
            self._fault_of_all("stopped", feed.now_s())

    def _go_on_without(self, front: CameraFeed, further: Sequence[FurtherFeed]) -> None:
        try:
            reason = front.trouble() or (None if self._has_models else "starting")
        except PedcueError:
            if not any(camera.works for camera in further):
                raise
            reason = "no_camera"  # a restart would stop the cameras that still work
        t_s = front.now_s()
        has_cycle = any(camera.has_cycle for camera in further)
        if (reason and t_s - self._last_t_s >= FAULT_EVERY_S) or (
            has_cycle and time.monotonic() - self._published_s >= _LATE_S
        ):
            self._fault(reason, t_s, self._gather(t_s))

    def _watch_one(self, feed: CameraFeed, ahead: Lookahead | None) -> bool:
        if ahead and self._has_models:
            return self._process_next(ahead)
        frame = feed.take(_POLL_S)
        if frame and self._has_models:
            self._process(frame)
        elif frame:
            frame.release()
        return bool(frame and self._has_models)

    @contextmanager
    def _lookahead(
        self, feed: FileFeed | CameraFeed, wanted: bool = True
    ) -> Iterator[Lookahead | None]:
        if wanted and self._overlaps:
            live = isinstance(feed, CameraFeed)
            with closing(Lookahead(feed, self._pipeline.detect, live=live)) as ahead:
                yield ahead
        else:
            yield None

    def _process_next(self, ahead: Lookahead) -> bool:
        with self._blaming_the_models():
            detected = ahead.take(_POLL_S)
        if detected and self._pipeline.can_use(detected[1]):
            self._process(detected[0], found=detected[1])
        elif detected:
            detected[0].release()
        return detected is not None

    def _switch_models(self) -> None:
        if not (bundle := self._models.take()):
            return
        if (settings := self._models.settings) != self._pipeline.world.settings:
            if self._has_models:  # new geometry drops all tracks, so their cues are ended first
                self._fault_of_all("starting", self._last_t_s + _TICK_S)
            self._pipeline.configure(settings)
            self._rewire(settings)
            self._health = HealthMonitor(settings.runtime)
        self._pipeline.use(bundle)
        self._has_models = True

    def _process(
        self,
        frame: Frame,
        *,
        found: Detected | None = None,
        tracks: Tracks | None = None,
        detections: Detections | None = None,
    ) -> None:
        began_s = time.perf_counter()
        troubles: list[Reason] = []
        if frame.exposed_s is not None:
            # It may have been exposed just before the last fault was sent.
            frame = replace(frame, t_s=max(frame.t_s, self._last_t_s + _TICK_S))
            troubles = self._health.check(frame.t_s)
        try:
            vehicle, gathered = self._motion(frame.t_s), self._gather(frame.t_s)
            with self._blaming_the_models():
                step = self._pipeline.step(
                    frame,
                    cameras=gathered.frames,
                    further=gathered.measured,
                    found=found,
                    tracks=tracks,
                    detections=detections,
                    vehicle=vehicle,
                    troubles=troubles,
                    remembered=self._remembered(),
                )
            if frame.exposed_s is not None:
                step.message.age_ms = max(0, round((time.monotonic() - frame.exposed_s) * 1000))
            self._models.observe(step.message)
            self._last_t_s = frame.t_s
            self._publish(step, frame.image, gathered)
        finally:
            frame.release()
        if frame.exposed_s is not None:
            reading_s = self._pipeline.stages_ms.get("orientation", 0) / 1000
            other_s = time.perf_counter() - began_s - reading_s
            work = Work(found.took_s if found else 0, reading_s, other_s)
            self._pipeline.effort = self._shedder.effort(frame.t_s, work)

    def _remembered(self) -> Mounting | None:
        world = self._pipeline.world
        if self._memory is None:
            return None
        remembered = self._memory.exchange(world.settings.camera, world.mounting)
        return remembered if world.needs_mounting else None

    @contextmanager
    def _blaming_the_models(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._models.blame(error)
            raise

    def _gather(self, t_s: float) -> GatheredFrames:
        gathered = GatheredFrames()
        for camera in self._further:
            with self._blaming_the_models():
                camera.add_frame(gathered, t_s)
        return gathered

    def _fault_of_all(self, reason: Reason, t_s: float) -> None:
        faults = [FurtherFrame(camera.name, t_s, (reason,)) for camera in self._further]
        self._fault(reason, t_s, GatheredFrames(measured=faults))

    def _fault(self, reason: Reason | None, t_s: float, gathered: GatheredFrames) -> None:
        self._last_t_s = t_s
        step = self._pipeline.fault(reason, t_s, self._motion(t_s), gathered.measured)
        self._publish(step, None, gathered)

    def _publish(self, step: Step, image: Image | None, gathered: GatheredFrames) -> None:
        self._published_s = time.monotonic()
        self._vitals.count(step.message)
        unit = StatusMessage(
            online=True,
            update=self._models.outcome,
            settings=self._models.settings_version,
            fps=self._vitals.fps,
            temperature_c=self._vitals.temperature_c,
        )
        if step.message.t - self._stamp.t_s >= _STAMP_EVERY_S:
            self._stamp = self._new_stamp(step.message.t)
        measured, world, maps = self._pipeline.measured, self._pipeline.world, self._pipeline.maps
        stages_ms = self._pipeline.stages_ms
        report = Report.of(step, measured, world, unit, image, maps, self._stamp, stages_ms)
        if world.settings.cameras:
            views = {
                name: FurtherView(
                    gathered.images.get(name), self._pipeline.maps_of(name), world.grounds.get(name)
                )
                for name in world.settings.cameras
            }
            report = replace(report, further=views)
        for output in self._outputs:
            output.send(report)
        if step.message.seq == _WARM_AFTER_MESSAGES:
            ctypes.CDLL(None).malloc_trim(0)  # the start frees megabytes that glibc would keep
