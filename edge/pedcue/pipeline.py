"""One frame in, one message out: detect, measure, decide."""

import math
from collections.abc import Iterable
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from pedcue.bundle import Bundle
from pedcue.lens import Lens
from pedcue.measurements import DetectionCycle, Measurements, Mounting
from pedcue.messages import Reason
from pedcue.perception.detection_stage import Detected, DetectionStage
from pedcue.perception.detector.street import visibility_by_column
from pedcue.perception.effort import FULL_EFFORT
from pedcue.perception.fixtures import FixtureFinder, with_fixtures, without_fixtures
from pedcue.perception.flow import FlowMeter
from pedcue.perception.orientation import OrientationReader
from pedcue.perception.people import PeopleReader
from pedcue.perception.road import road_ahead
from pedcue.records import Detections, Frame, StreetMaps, Tracks, VehicleMotion
from pedcue.settings import Settings
from pedcue.world import Step, World

_UNKNOWN_MOTION = VehicleMotion()


class Pipeline:
    """Give it one camera's frames in order of time. It reads no device and starts no thread.

    Without a `bundle`, the default one is loaded at the first frame.
    """

    def __init__(
        self, settings: Settings | None = None, bundle: Bundle | None = None, *, live: bool = False
    ) -> None:
        self._live = live
        self._detection = DetectionStage()
        self._flow, self._fixtures = FlowMeter(), FixtureFinder()
        self._maps: StreetMaps | None = None
        self._loaded: tuple[Bundle, PeopleReader] | None = None
        self._lap_s = 0.0
        self.world = World(settings or Settings())
        self.effort = FULL_EFFORT
        """A caller who is short of time may lower it."""
        self.measured: Measurements | None = None
        """What the last step was decided from."""
        self.maps: StreetMaps | None = None
        """Road and visibility at the last detection cycle."""
        self.stages_ms: dict[str, float] = {}
        """Where the last step's time went."""
        if bundle is not None:
            self.use(bundle)

    def use(self, bundle: Bundle) -> None:
        """Switches models between two frames; tracks and cues carry on."""
        self._loaded = (
            bundle,
            PeopleReader(OrientationReader(bundle.body, bundle.head, bundle.finder)),
        )
        self.world.use(bundle.world_models)

    def detect(self, frame: Frame) -> Detected:
        """A step's detection, for a caller that runs it one frame ahead on another thread.

        Give it every frame, in order, and hand each result to `step`.
        """
        bundle, _ = self._models()
        return self._detection.run(frame, bundle.street, bundle.detector, self.effort.look_gap_s)

    def step(
        self,
        frame: Frame,
        *,
        found: Detected | None = None,
        tracks: Tracks | None = None,
        detections: Detections | None = None,
        vehicle: VehicleMotion = _UNKNOWN_MOTION,
        troubles: Iterable[Reason] = (),
        remembered: Mounting | None = None,
    ) -> Step:
        """`detections` replace the detector's people, and `tracks` their ids too.

        `troubles` are those known to the caller. `remembered` is from an earlier drive.
        """
        if tracks:
            rows = tracks.seen
            detections = Detections(tracks.boxes[rows], tracks.scores[rows])
        if detections:
            street = self._models()[0].street
            found = self._detection.run(frame, street, None, self.effort.look_gap_s)._replace(
                detections=detections
            )
        found = found or self.detect(frame)
        self._lap_s = perf_counter()
        self.stages_ms = {"detection": found.took_s * 1000}
        if found.maps:
            self._maps = with_fixtures(found.maps, self._fixtures.fixed, self.world.bonnet)
        self.maps = None if (blank := found.blank) else self._maps
        self._lap("visibility")
        ids = tracks.ids[tracks.seen] if tracks else None
        measured = Measurements(
            frame=int(frame.index),  # NumPy's numbers would not encode
            t_s=float(frame.t_s),
            file=frame.file,
            file_frame=frame.file_frame,
            file_fingerprint=frame.file_fingerprint,
            live=self._live,
            troubles=(*troubles, blank) if blank else tuple(troubles),
            vehicle=vehicle,
            size_px=None if blank else frame.size_px,
            cycle=self._cycle(frame, found, ids),
            remembered=remembered,
        )
        return self._decide(measured)

    def fault(self, reason: Reason, t_s: float, vehicle: VehicleMotion = _UNKNOWN_MOTION) -> Step:
        """The message that stands in for a frame that did not come."""
        self._lap_s, self.stages_ms = perf_counter(), {}
        measured = Measurements(frame=None, t_s=float(t_s), troubles=(reason,), vehicle=vehicle)
        return self._decide(measured)

    def _cycle(
        self, frame: Frame, found: Detected, ids: NDArray[np.int64] | None
    ) -> DetectionCycle | None:
        if (maps := self.maps) is None:
            return None
        reader = self._models()[1]
        if found.detections is None:
            self._catch_up(frame, reader)
            return None
        detections = found.detections
        if ids is None:
            detections = without_fixtures(detections, self._fixtures.fixed, frame.size_px)
        people = reader.read(frame, detections, ids, maps, self.effort.reads_per_s)
        self._lap("orientation")
        lens = self._aimed_lens(frame.size_px, maps)
        flow, cut = self._flow.measure(frame, lens, found.detections, maps.road)
        if cut and not self._live:
            self._fixtures = FixtureFinder()
        moves = flow and abs(flow.growth) > flow.growth_sd
        travel = flow.growth * lens.focal_px / frame.size_px[0] if flow and moves else 0.0
        self._fixtures.see(frame.t_s, self._flow.grey, travel, maps.horizon)
        self._lap("flow")
        visibility = visibility_by_column(maps) if found.maps else None
        road, horizon = round(road_ahead(maps.road, lens), 2), round(maps.horizon, 4)
        return DetectionCycle(people, flow, road, horizon, visibility, cut, self._fixtures.bonnet)

    def _catch_up(self, frame: Frame, reader: PeopleReader) -> None:
        """What no cue waits for is done in the frames between detection cycles."""
        if self.measured and self.measured.size_px == frame.size_px:
            reader.catch_up(frame, self.effort.reads_per_s)
        self._lap("orientation")
        self._flow.catch_up()
        self._lap("flow")

    def _aimed_lens(self, size_px: tuple[int, int], maps: StreetMaps) -> Lens:
        """As the world has learned it, or else as the settings and the horizon have it."""
        if self.world.lens.size_px == size_px:
            return self.world.lens
        camera = self.world.settings.camera
        lens = Lens(camera, size_px)
        if camera.pitch_deg is None:
            pitch, _ = lens.aim_for([lens.centre_px[0], maps.horizon * size_px[1]])
            lens.aim(pitch, math.radians(camera.yaw_deg or 0))
        return lens

    def _decide(self, measured: Measurements) -> Step:
        self.measured, step = measured, self.world.step(measured)
        self._lap("cues")
        step.message.latency_ms = round(sum(self.stages_ms.values()), 2)
        return step

    def _lap(self, stage: str) -> None:
        before_s, self._lap_s = self._lap_s, perf_counter()
        self.stages_ms[stage] = (self._lap_s - before_s) * 1000

    def _models(self) -> tuple[Bundle, PeopleReader]:
        if self._loaded is None:
            runtime = self.world.settings.runtime
            self.use(Bundle.load(network=runtime.network, threads=runtime.threads))
        assert self._loaded is not None
        return self._loaded
