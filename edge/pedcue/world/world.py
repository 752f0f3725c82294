"""One step from measurements to a message. Driving and replay share it, so they agree."""

import copy
import itertools
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from pedcue.geometry.lens import Lens
from pedcue.measurements import DetectionCycle, FurtherFrame, Measurements, Mounting
from pedcue.messages import (
    BLINDING,
    CUES,
    REASONS,
    Cue,
    EventMessage,
    FrameMessage,
    Pedestrian,
    Status,
    Zone,
    Zones,
)
from pedcue.records import FRONT, MAX_PEOPLE
from pedcue.settings import Settings
from pedcue.world.ego.odometry import Odometry, Travel
from pedcue.world.filters.imm import Dynamics
from pedcue.world.forecast import PredictedPath, forecast
from pedcue.world.ground_view import GroundView
from pedcue.world.parameters import LIKELY, PARAMETERS
from pedcue.world.path import SweptPath
from pedcue.world.people import describe, moved_on
from pedcue.world.priors import Priors
from pedcue.world.risk.crossing import CrossingModel
from pedcue.world.risk.crossing_net import CrossingNet, features
from pedcue.world.risk.cues import Assessment, CueLogic
from pedcue.world.risk.events import CueEvents
from pedcue.world.sensors.projection import boxes_px, whole_boxes_px
from pedcue.world.sensors.rig import Rig
from pedcue.world.sensors.zones import zone_of
from pedcue.world.status import health_of
from pedcue.world.tracking.track import Track
from pedcue.world.tracking.tracker import CameraCycle, Tracker

_LONGEST_STEP_S = 10.0
_LATEST_S = PARAMETERS.visibility.lapse_s


class Step(NamedTuple):
    message: FrameMessage
    events: list[EventMessage]


class Models(Struct, frozen=True):
    """The version of the bundle that is in use from here on, and its models that read no pixels."""

    version: int
    crossing: CrossingModel
    priors: Priors


class _LoadedModels(NamedTuple):
    priors: Priors
    dynamics: Dynamics
    crossing: CrossingNet


class World:
    """The vehicle, everyone around it, and their cues."""

    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        """Until it has models, only faults can be stepped."""
        self.settings, self.models = settings, models
        self._loaded: _LoadedModels | None = None
        self._boot, self._seq, self._ids = secrets.token_hex(4), 0, itertools.count(1)
        self._events = CueEvents()
        self._remembered: Mounting | None = None
        self._reset()
        if models:
            self.use(models)

    def configure(self, settings: Settings) -> None:
        """New cameras, vehicle or cues delete all tracks: step a fault first to end their cues."""
        before, self.settings = self.settings, settings
        if any(
            getattr(before, name) != getattr(settings, name)
            for name in ("all_cameras", "vehicle", "cues")
        ):
            self._reset()

    def use(self, models: Models) -> None:
        """Changes the models. Tracks and cues carry on."""
        self.models, priors = models, models.priors
        dynamics = Dynamics(priors.behaviour, priors.boxes.bias_s)
        self._loaded = _LoadedModels(priors, dynamics, CrossingNet(models.crossing))

    def skip(self, messages: int) -> None:
        """Advances `seq` past messages that are missing from a log."""
        self._seq += messages

    def step(self, measured: Measurements) -> Step:
        """The message's `latency_ms` is left to the caller, who has the clock."""
        self._remembered = measured.remembered or self._remembered
        people = self._advance(measured)
        fault = not self._rig.has_picture
        changes = self._events.fault() if fault else self._events.changes(people)
        # The odometry does not run until there are models.
        reversing = (self._odometry if self._loaded else measured.vehicle).reversing
        health = health_of(measured, self._odometry, self._rig, reversing)
        if len(people) > MAX_PEOPLE:
            health.reasons.add("crowded")
        reasons = tuple(each for each in REASONS if each in health.reasons)
        status: Status = "fault" if fault else "degraded" if reasons else "ok"
        highest = people[0].cue if people else CUES[0]
        blind = fault or (highest == "none" and any(reason in BLINDING for reason in reasons))
        message = FrameMessage(
            boot=self._boot,
            seq=self._seq,
            frame=measured.frame,
            t=round(measured.t_s, 3),
            file=measured.file,
            file_frame=measured.file_frame,
            latency_ms=0.0,
            status=status,
            reason=reasons[0] if reasons else None,
            reasons=reasons,
            model=self.models.version if self.models else 0,
            calibrated=self.settings.camera.is_calibrated,
            vehicle=self._odometry.message(),
            cue="unknown" if blind else highest,
            pedestrians=people[:MAX_PEOPLE],
            zones=_zone_cues(people, health.watched),
            cameras=health.cameras,
        )
        events = [
            EventMessage(
                boot=self._boot, seq=self._seq, frame=message.frame, t=message.t, **asdict(change)
            )
            for change in changes
        ]
        self._seq += 1
        return Step(message, events)

    @property
    def lens(self) -> Lens:
        """The front camera's, for the size of its last frame and with its learned extrinsics."""
        return self._front.lens

    @property
    def camera_height_m(self) -> float:
        """The front camera's height, as set or as learned."""
        return self._front.height.m

    @property
    def mounting(self) -> Mounting | None:
        """The camera's angles, once they have been learned, and its bonnet."""
        learned = self._front.extrinsics.learned
        return learned and replace(learned, bonnet=self._front.learned_bonnet)

    @property
    def bonnet(self) -> list[float] | None:
        """The share of the frame's height that the bonnet hides in each column, set or learned."""
        return self._front.bonnet

    @property
    def needs_mounting(self) -> bool:
        """Whether the angles or the bonnet that an earlier drive learned would still be of use."""
        return not (self._recalled or (self._front.extrinsics.has_reference and self.bonnet))

    @property
    def ground(self) -> GroundView | None:
        """The ground as the front camera showed it at its last detection cycle."""
        return self.grounds.get(FRONT)

    @property
    def tracks(self) -> list[Track]:
        """All tracks, tentative and hidden ones too, for code that fits models. Read only."""
        return self._tracker.tracks

    def predicted_paths(self, times_s: Sequence[float]) -> dict[int, PredictedPath]:
        """The predicted path of everyone in the last message, by their ids."""
        if not (self._loaded and self._rig.has_picture):
            return {}
        return {
            each.track.id: forecast(each.track, self._loaded.dynamics, self._odometry, times_s)
            for each in self._assessed[:MAX_PEOPLE]
        }

    def track_boxes_px(self) -> list[tuple[float, float, float, float]]:
        """Each track's box at the last detection cycle, for a unit with one camera."""
        outlines = [track.silhouette.outline for track in self.tracks]
        return boxes_px(outlines, self.lens, self._front.viewpoint)

    def crossing_features(self) -> list[list[float]]:
        """What the crossing model is given for each track."""
        path = self._swept_path()
        return [
            features(t, path.encounter(t.motion, t.orientation, t.line_of_sight[1]))
            for t in self.tracks
        ]

    def _reset(self) -> None:
        self._t_s: float | None = None
        self._recalled = False
        self._odometry, self._rig = Odometry(self.settings), Rig(self.settings)
        self._front = self._rig.front.sensor
        self._tracker = Tracker(self.settings, self._odometry, self._rig, self._ids)
        self._travels = {name: Travel() for name in self._rig.cameras}
        """The vehicle's travel since each camera's last detection cycle."""
        self.grounds: dict[str, GroundView] = {}
        self._assessed: list[Assessment] = []
        self._people: list[Pedestrian] = []

    def _advance(self, measured: Measurements) -> list[Pedestrian]:
        """Returns everyone who is in view or holds a cue, the most urgent first."""
        t_s, cycle = measured.t_s, measured.cycle
        # A live camera has no cuts: what looks like one is a wiper or a tunnel's mouth.
        cut = cycle and cycle.cut and not measured.live
        if cut or (self._t_s is not None and t_s < self._t_s):
            monitor = self._rig.front.visibility_monitor
            self._reset()
            # A ruined picture can pass for a cut, which must not end its blindness.
            if cut and monitor.trouble:
                self._rig.front.visibility_monitor = monitor
        front = FurtherFrame(FRONT, t_s, measured.troubles, measured.size_px, cycle)
        frames = [each for each in (front, *measured.further) if each.camera in self._rig.cameras]
        for frame in frames:
            self._rig.cameras[frame.camera].note_frame(frame.troubles, frame.size_px)
        if self._loaded is None:
            return []
        dt_s, self._t_s = 0.0 if self._t_s is None else t_s - self._t_s, t_s
        if self._remembered:
            self._front.extrinsics.recall(self._remembered)
            self._front.learned_bonnet = self._front.learned_bonnet or self._remembered.bonnet
            self._remembered, self._recalled = None, True
        self._odometry.advance(min(dt_s, _LONGEST_STEP_S), measured.vehicle)
        if not self._rig.has_picture:
            return []
        cycles = {
            each.camera: (each.t_s, each.cycle) for each in frames if each.cycle and each.size_px
        }
        if not cycles:
            return self._people_between_cycles()
        self._run_cycle(t_s, cycles, self._loaded)
        return self._people

    def _run_cycle(
        self, t_s: float, cycles: dict[str, tuple[float, DetectionCycle]], models: _LoadedModels
    ) -> None:
        """`cycles` holds each camera that ran a detection cycle, with its picture's time."""
        odometry, priors, cameras = self._odometry, models.priors, self._rig.cameras
        flow = cycles[FRONT][1].flow if FRONT in cycles else None
        travel = odometry.end_cycle(self._front.visual_motion(flow) if flow else None)
        realigned = {
            name: cameras[name].sensor.realign(cycle, odometry.sideslip_rad)
            for name, (_, cycle) in cycles.items()
        }
        path = self._swept_path()
        self._tracker.predict(travel, realigned, models.dynamics, path)
        for cycle in self._camera_cycles(t_s, travel, cycles, path, priors):
            self._tracker.update(t_s, cycle, path, models.dynamics, priors.existence)

        self._assessed, self._people = [], []
        if any(track.confirmed for track in self.tracks):
            cues = self.settings.cues
            logic = CueLogic(cues, path, odometry, self._rig, priors.behaviour, models.crossing)
            self._assessed = logic.assess(t_s, self.tracks)
            self._people = self._described()

    def _camera_cycles(
        self,
        t_s: float,
        travel: Travel,
        cycles: dict[str, tuple[float, DetectionCycle]],
        path: SweptPath,
        priors: Priors,
    ) -> list[CameraCycle]:
        """The tracker's inputs, oldest picture first. A failed camera gives an empty cycle."""
        found = []
        for name, camera in self._rig.cameras.items():
            sensor, since = camera.sensor, self._travels[name] + travel
            self._travels[name] = Travel()
            if name in cycles:
                taken_s, cycle = cycles[name]
                sensor.learned_bonnet = cycle.bonnet or sensor.learned_bonnet
                camera.end_cycle(t_s, since.dt_s, cycle)
                self.grounds[name] = GroundView(copy.copy(sensor.lens), sensor.viewpoint, path)
                observations = sensor.observe(cycle.detections, priors.boxes)
                late_s = min(max(t_s - taken_s, -_LATEST_S), _LATEST_S)
                found.append(CameraCycle(name, observations, since, late_s))
            elif camera.is_searching(t_s):
                self._travels[name] = since
            else:
                found.append(CameraCycle(name, [], since, 0.0))
        return sorted(found, key=lambda each: -each.late_s)

    def _swept_path(self) -> SweptPath:
        return SweptPath(self.settings, self._odometry, self._front.extrinsics.yaw.sd_rad)

    def _described(self) -> list[Pedestrian]:
        people, odometry = [], self._odometry
        boxes = self._boxes_px([each.track.silhouette.outline for each in self._assessed])
        for each, box in zip(self._assessed, boxes, strict=True):
            track, x_m, y_m = each.track, each.encounter.x_m, each.encounter.y_m
            camera = self._rig.cameras[track.camera]
            # Someone whom the flank is about to pass belongs to that side already.
            at_flank = track.cue.level and track.cue.is_for_flank
            zone = zone_of(
                min(x_m, -1e-3) if at_flank else x_m, y_m, self.settings.vehicle, odometry.reversing
            )
            known = camera.sensor.settings.hfov_deg is not None, camera.map_trust > LIKELY
            people.append(describe(each, box, zone, odometry.speed_mps, *known))
        return people

    def _people_between_cycles(self) -> list[Pedestrian]:
        if not self._assessed:
            return []
        boxes = self._boxes_px([each.track.outline_now(self._odometry) for each in self._assessed])
        dt_s = self._odometry.travel.dt_s
        return [
            moved_on(person, box, dt_s, each.encounter.closing_mps)
            for each, person, box in zip(self._assessed, self._people, boxes, strict=True)
        ]

    def _boxes_px(
        self, outlines: list[tuple[float, float, float, float]]
    ) -> list[tuple[int, int, int, int]]:
        """Projects the outlines of the assessed tracks, each into its own camera's frame."""
        cameras, boxes = [each.track.camera for each in self._assessed], {}
        for name in set(cameras):
            own = [each for each, camera in zip(outlines, cameras, strict=True) if camera == name]
            sensor = self._rig.cameras[name].sensor
            boxes[name] = iter(whole_boxes_px(own, sensor.lens, sensor.viewpoint))
        return [next(boxes[name]) for name in cameras]


def _zone_cues(people: list[Pedestrian], watched: set[Zone]) -> Zones:
    cues: dict[str, Cue] = dict.fromkeys(watched, "none")
    cues.update((each.zone, each.cue) for each in reversed(people) if each.cue != "none")
    return Zones(**cues)
