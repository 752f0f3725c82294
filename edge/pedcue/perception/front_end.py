"""One camera's pixels to its detection cycles."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pedcue.geometry.lens import Lens
from pedcue.geometry.panorama import is_straightened
from pedcue.measurements import Detection, DetectionCycle
from pedcue.perception.cadence import EVERY_FRAME, Pace
from pedcue.perception.detection_stage import Detected, DetectionStage
from pedcue.perception.detector import Detector
from pedcue.perception.detector.street import StreetNetwork, visibility_by_column
from pedcue.perception.fixtures import FixtureFinder, with_fixtures, without_fixtures
from pedcue.perception.flow import FlowMeter
from pedcue.perception.people import PeopleReader
from pedcue.perception.road import road_ahead, road_at_feet
from pedcue.perception.search import Reach
from pedcue.perception.straightening import Straightening
from pedcue.records import Detections, Frame, StreetMaps
from pedcue.settings import Camera, Vehicle


class Networks(NamedTuple):
    """None of them may be used by two threads at once."""

    street: StreetNetwork
    detector: Detector
    people: PeopleReader


class Learned(NamedTuple):
    """What the world has learned of a camera."""

    lens: Lens | None = None
    bonnet: list[float] | None = None


class FrontEnd:
    """`detect` and then `measure` get every frame, in order. Each may have a thread of its own."""

    def __init__(self, camera: Camera, vehicle: Vehicle, *, is_front: bool, live: bool) -> None:
        self._camera, self._vehicle, self._live = camera, vehicle, live
        self._straightens = is_straightened(camera, is_front=is_front)
        self._straightenings: dict[tuple[int, int], Straightening] = {}
        self._detection, self._fixtures = DetectionStage(), FixtureFinder()
        self._flow = FlowMeter() if is_front and camera.looks_ahead else None
        self._lens: Lens | None = None
        self._size_px: tuple[int, int] | None = None
        self._maps: StreetMaps | None = None

    @property
    def maps(self) -> StreetMaps | None:
        """Road and visibility at the last detection cycle, unless the last frame was blank."""
        return self._maps if self._size_px else None

    def detect(
        self,
        frame: Frame,
        networks: Networks,
        pace: Pace,
        reach: Reach,
        given: Detections | None = None,
    ) -> Detected:
        """Boxes that are `given` take the place of the detector's, in every frame."""
        detector, straightening = None if given else networks.detector, self._straightening(frame)
        pace = EVERY_FRAME if given and straightening else pace  # their crops need the panorama
        found = self._detection.run(frame, networks.street, detector, pace, reach, straightening)
        if given and straightening:
            given = Detections(straightening.boxes_from_frame(given.boxes), given.scores)
        return found._replace(detections=given) if given else found

    def measure(
        self,
        frame: Frame,
        found: Detected,
        reader: PeopleReader,
        reads_per_s: float,
        learned: Learned,
        ids: NDArray[np.int64] | None = None,
        lap: Callable[[str], None] = lambda stage: None,
    ) -> DetectionCycle | None:
        """None for a frame between two cycles. `lap` is called as each stage ends."""
        follows_on = self._size_px == frame.size_px
        self._size_px = None if found.blank else frame.size_px
        straightening, fixed = self._straightening(frame), self._fixtures.fixed
        if maps := found.maps:
            lens_model = self._camera.lens_model
            if straightening:
                shape = () if fixed is None else fixed.shape
                fixed = None if fixed is None else straightening.grid_from_frame(fixed, shape)
                maps = with_fixtures(maps, fixed, None, lens_model)
                self._maps = straightening.maps_in_frame(maps, self._horizon(frame))
            else:
                self._maps = maps = with_fixtures(maps, fixed, learned.bonnet, lens_model)
        lap("visibility")
        if found.blank or self._maps is None:
            return None
        if found.detections is None:
            self._catch_up(
                frame if follows_on and not straightening else None, reader, reads_per_s, lap
            )
            return None

        picture = frame if found.upright is None else Frame(frame.index, frame.t_s, found.upright)
        moving = detections = found.detections
        if ids is None:
            detections = without_fixtures(detections, fixed, picture.size_px)
        lens, road = self._aimed_lens(frame, learned), (maps or self._maps).road
        if straightening:
            at_feet = straightening.road_at_feet(road, detections.boxes)
            people = reader.read(picture, detections, ids, at_feet, reads_per_s)
            people = straightening.detections_in_frame(people)
            moving, on_road = _as_arrays(people), straightening.own_road(road)
        else:
            at_feet = road_at_feet(road, detections.boxes, frame.size_px)
            people = reader.read(frame, detections, ids, at_feet, reads_per_s)
            on_road = road_ahead(road, lens)
        lap("orientation")
        visibility = visibility_by_column(maps) if maps else None
        horizon = round(self._maps.horizon, 4)
        cycle = DetectionCycle(people, None, round(on_road, 2), horizon, visibility)
        cycle = self._with_motion(cycle, frame, lens, moving, self._maps)
        lap("flow")
        return cycle

    def _with_motion(
        self, cycle: DetectionCycle, frame: Frame, lens: Lens, moving: Detections, maps: StreetMaps
    ) -> DetectionCycle:
        """Only the front camera tells how the vehicle moves, and so what stays still as it does."""
        if self._flow is None:
            return cycle
        flow, cut = self._flow.measure(frame, lens, moving, maps.road)
        if cut and not self._live:
            self._fixtures = FixtureFinder()
        moves = flow and abs(flow.growth) > flow.growth_sd
        travel = flow.growth * lens.focal_px / frame.size_px[0] if flow and moves else 0.0
        self._fixtures.see(frame.t_s, self._flow.grey, travel, maps.horizon)
        return replace(cycle, flow=flow, cut=cut, bonnet=self._fixtures.bonnet)

    def _catch_up(
        self,
        frame: Frame | None,
        reader: PeopleReader,
        reads_per_s: float,
        lap: Callable[[str], None],
    ) -> None:
        """What no cue waits for is done in the frames between detection cycles."""
        if frame:
            reader.catch_up(frame, reads_per_s)
        lap("orientation")
        if self._flow:
            self._flow.catch_up()
        lap("flow")

    def _straightening(self, frame: Frame) -> Straightening | None:
        if not self._straightens:
            return None
        if (found := self._straightenings.get(frame.size_px)) is None:
            found = Straightening(self._camera, self._vehicle, frame.size_px)
            # One frame of the old size may still be on its way to `measure`.
            self._straightenings = dict([*self._straightenings.items()][-1:]) | {
                frame.size_px: found
            }
        return found

    def _lens_as_set(self, frame: Frame) -> Lens:
        if self._lens is None or self._lens.size_px != frame.size_px:
            self._lens = Lens(self._camera, frame.size_px)
        return self._lens

    def _horizon(self, frame: Frame) -> float:
        yaw_rad = math.radians(self._camera.yaw_deg or 0)
        _, y_px = self._lens_as_set(frame).pixels([math.cos(yaw_rad), math.sin(yaw_rad), 0])
        return float(np.nan_to_num(y_px / frame.size_px[1]).clip(0, 1))

    def _aimed_lens(self, frame: Frame, learned: Learned) -> Lens:
        """As the world has learned it, or else as the settings and the horizon have it."""
        if learned.lens and learned.lens.size_px == frame.size_px:
            return learned.lens
        lens = self._lens_as_set(frame)
        if self._camera.pitch_deg is None and self._maps:
            pitch, _ = lens.angles_for([lens.centre_px[0], self._maps.horizon * frame.size_px[1]])
            lens.set_angles(pitch, math.radians(self._camera.yaw_deg or 0))
        return lens


def _as_arrays(people: list[Detection]) -> Detections:
    boxes = np.array([each.box for each in people], np.float32).reshape(-1, 4)
    return Detections(boxes, np.array([each.score for each in people]))
