"""One frame in, one message out: detect, measure, decide."""

from collections.abc import Iterable, Mapping
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from pedcue.bundle import Bundle
from pedcue.errors import PedcueError
from pedcue.measurements import FurtherFrame, Measurements, Mounting
from pedcue.messages import Motion, Reason
from pedcue.perception.budget import CycleBudget
from pedcue.perception.cadence import Pace
from pedcue.perception.detection_stage import Detected
from pedcue.perception.effort import FULL_EFFORT
from pedcue.perception.front_end import FrontEnd, Learned, Networks
from pedcue.perception.orientation import OrientationReader
from pedcue.perception.people import PeopleReader
from pedcue.perception.search import Reach, reach_of
from pedcue.pipeline import arguments
from pedcue.records import FRONT, Detections, Frame, StreetMaps, Tracks, VehicleMotion
from pedcue.settings import Settings
from pedcue.world import Step, World
from pedcue.world.forecast import PredictedPath

_PATH_TIMES_S = (0.5, 1.0, 1.5, 2.0, 2.5, 3.0)
_FURTHEST_S, _MOST_TIMES = 10.0, 1000
# `detect` may run ahead of `step`, but by fewer frames than this. It always uses the reach from
# this many frames ago, so a file gives the same cues with any number of threads.
_REACH_LAG = 3


class Pipeline:
    """Give it the cameras' frames in order of time. It reads no device and starts no thread.

    Without a `bundle`, the default one is loaded at the first frame.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        bundle: Bundle | None = None,
        *,
        live: bool = False,
        checks: bool = True,
    ) -> None:
        """Only pedcue's own sources should go without the `checks` of units and shapes."""
        self._live = live
        self._times = arguments.FrameTimes() if checks else None
        arguments.check_settings(settings := settings or Settings())
        self._bundle: Bundle | None = None
        self._networks: dict[str, tuple[Bundle, Networks]] = {}
        self._front_ends: dict[str, FrontEnd] = {}
        self._lap_s = 0.0
        self.world = World(settings)
        self.effort = FULL_EFFORT
        """A caller who is short of time may lower it."""
        self.measured: Measurements | None = None
        """What the last step was decided from."""
        self.stages_ms: dict[str, float] = {}
        """Where the last step's time went."""
        self.configure(settings)
        if bundle is not None:
            self.use(bundle)

    @property
    def maps(self) -> StreetMaps | None:
        """Road and visibility at the front camera's last detection cycle."""
        return self.maps_of(FRONT)

    def maps_of(self, camera: str) -> StreetMaps | None:
        return self._front_ends[camera].maps

    def configure(self, settings: Settings) -> None:
        """New geometry drops all tracks, so step a fault first to end their cues."""
        before = self.world.settings
        self.world.configure(settings)
        same = (before.all_cameras, before.vehicle) == (settings.all_cameras, settings.vehicle)
        if not (same and self._front_ends):
            self._front_ends = {
                name: FrontEnd(camera, settings.vehicle, is_front=name == FRONT, live=self._live)
                for name, camera in settings.all_cameras.items()
            }
            self._budget = CycleBudget(settings)
            self._paces = self._budget.paces(Motion(), reversing=False)
            self._reaches, self._detected = [Reach()] * (_REACH_LAG + 1), 0

    def use(self, bundle: Bundle) -> None:
        """Switches models between two frames; tracks and cues carry on."""
        self._networks[FRONT], self._bundle = (bundle, _networks(bundle)), bundle
        self.world.use(bundle.world_models)

    def detect(self, frame: Frame) -> Detected:
        """A step's detection, for a caller that runs it one frame ahead on another thread.

        Give it every frame, in order, and hand each result to `step`.
        """
        return self._detect(frame, None)

    def can_use(self, found: Detected) -> bool:
        """False for what `detect` found before `configure` changed the camera's geometry."""
        return found.front_end is self._front_ends[FRONT]

    def measure(self, camera: str, frame: Frame) -> FurtherFrame:
        """A further camera's part of a step, for a caller that gives each camera a thread."""
        if camera == FRONT or (front_end := self._front_ends.get(camera)) is None:
            raise PedcueError(f"the settings have no [cameras.{camera}]")
        networks = self._networks_of(camera)
        found = front_end.detect(frame, networks, self._pace(camera), Reach())
        cycle = front_end.measure(frame, found, networks.people, self.effort.reads_per_s, Learned())
        if found.blank:
            return FurtherFrame(camera, float(frame.t_s), (found.blank,))
        origin = frame.file, frame.file_frame, frame.file_fingerprint
        return FurtherFrame(camera, float(frame.t_s), (), frame.size_px, cycle, *origin)

    def step(
        self,
        frame: Frame,
        *,
        cameras: Mapping[str, Frame] | None = None,
        further: Iterable[FurtherFrame] = (),
        found: Detected | None = None,
        tracks: Tracks | None = None,
        detections: Detections | None = None,
        vehicle: VehicleMotion | None = None,
        troubles: Iterable[Reason] = (),
        remembered: Mounting | None = None,
    ) -> Step:
        """`cameras` has the newest frame of each further camera, or `further` what `measure` gave.

        `detections` replace the detector's people, and `tracks` their ids too. `troubles` are those
        known to the caller. `remembered` is from an earlier drive.
        """
        if self._times:
            arguments.check_frame(frame)
            arguments.check_cameras(cameras or {}, frame.t_s)
            for boxes in (each for each in (tracks, detections) if each is not None):
                arguments.check_boxes(boxes)
            vehicle = arguments.checked_motion(vehicle)
            self._times.check(frame.t_s, "Frame.t_s")
        front_end, networks, world = self._front_ends[FRONT], self._networks_of(FRONT), self.world
        if tracks:
            detections = Detections(tracks.boxes[tracks.seen], tracks.scores[tracks.seen])
        if detections or not found:
            found = self._detect(frame, detections)
        self._lap_s, self.stages_ms = perf_counter(), {"detection": found.took_s * 1000}
        ids, learned = (
            tracks.ids[tracks.seen] if tracks else None,
            Learned(world.lens, world.bonnet),
        )
        cycle = front_end.measure(
            frame, found, networks.people, self.effort.reads_per_s, learned, ids, self._lap
        )
        if cameras:
            further = [*further, *(self.measure(*each) for each in cameras.items())]
            self._lap("further cameras")
        measured = Measurements(
            frame=int(frame.index),  # NumPy's numbers would not encode
            t_s=float(frame.t_s),
            file=frame.file,
            file_frame=frame.file_frame,
            file_fingerprint=frame.file_fingerprint,
            live=self._live,
            troubles=(*troubles, found.blank) if found.blank else tuple(troubles),
            vehicle=vehicle or VehicleMotion(),
            size_px=None if found.blank else frame.size_px,
            cycle=cycle,
            remembered=remembered,
            further=tuple(further),
        )
        step = self._decide(measured)
        self._note_reach(found, step.message.vehicle)
        return step

    def fault(
        self,
        reason: Reason | None,
        t_s: float,
        vehicle: VehicleMotion | None = None,
        further: Iterable[FurtherFrame] = (),
        *,
        cameras: Mapping[str, Frame] | None = None,
    ) -> Step:
        """The message that stands in for a frame that did not come.

        With no `reason` the frame is only late, and the further cameras are not to wait for it.
        """
        if self._times:
            arguments.check_reason(reason)
            vehicle = arguments.checked_motion(vehicle)
            self._times.check(t_s, "t_s")
            arguments.check_cameras(cameras or {}, t_s)
        self._lap_s, self.stages_ms = perf_counter(), {}
        further = [*further, *(self.measure(*each) for each in (cameras or {}).items())]
        measured = Measurements(
            frame=None,
            t_s=float(t_s),
            troubles=(reason,) if reason else (),
            vehicle=vehicle or VehicleMotion(),
            further=tuple(further),
        )
        return self._decide(measured)

    def predicted_paths(self, times_s: ArrayLike = _PATH_TIMES_S) -> dict[int, PredictedPath]:
        """Where each person of the last message will be, this long after it, by their ids."""
        times = np.asarray(times_s, float)
        is_rising = times.ndim == 1 and (np.diff(times, prepend=0) >= 0).all()
        if not (is_rising and 0 < len(times) <= _MOST_TIMES and times[-1] <= _FURTHEST_S):
            raise PedcueError(f"times_s must rise from 0 to at most {_FURTHEST_S:g} seconds")
        if not self.world.settings.camera.is_calibrated:
            raise PedcueError("a path in metres needs camera.height_m, and its hfov_deg or profile")
        return self.world.predicted_paths(times.tolist())

    def _decide(self, measured: Measurements) -> Step:
        self.measured, step = measured, self.world.step(measured)
        motion, reversing = step.message.vehicle, measured.vehicle.reversing
        self._paces = self._budget.paces(motion, reversing=reversing)
        self._lap("cues")
        step.message.latency_ms = round(sum(self.stages_ms.values()), 2)
        return step

    def _detect(self, frame: Frame, given: Detections | None) -> Detected:
        front_end, networks = self._front_ends[FRONT], self._networks_of(FRONT)
        self._detected = number = self._detected + 1
        reach = self._reaches[(number - _REACH_LAG) % len(self._reaches)]
        found = front_end.detect(frame, networks, self._pace(FRONT), reach, given)
        return found._replace(front_end=front_end, number=number)

    def _note_reach(self, found: Detected, motion: Motion) -> None:
        world, reaches = self.world, self._reaches
        reach = reaches[(found.number - 1) % len(reaches)]
        if found.maps:
            reach = reach_of(world.settings, motion, world.lens, world.camera_height_m)
        reaches[found.number % len(reaches)] = reach

    def _pace(self, camera: str) -> Pace:
        return self._paces[camera].no_faster_than(self.effort.least_gap_s)

    def _lap(self, stage: str) -> None:
        before_s, self._lap_s = self._lap_s, perf_counter()
        self.stages_ms[stage] = (self._lap_s - before_s) * 1000

    def _networks_of(self, camera: str) -> Networks:
        """A further camera's are loaded by the thread that will use them."""
        if (bundle := self._bundle) is None:
            runtime = self.world.settings.runtime
            self.use(bundle := Bundle.load(network=runtime.network, threads=runtime.threads))
        loaded = self._networks.get(camera)
        if loaded is None or (camera != FRONT and loaded[0] is not bundle):
            loaded = self._networks[camera] = bundle, _networks(bundle.for_further_camera())
        return loaded[1]


def _networks(bundle: Bundle) -> Networks:
    reader = PeopleReader(OrientationReader(bundle.body, bundle.head, bundle.finder))
    return Networks(bundle.street, bundle.detector, reader)
