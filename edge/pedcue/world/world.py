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
    Reason,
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
from pedcue.world.parameters import COMMON, LIKELY, PARAMETERS
from pedcue.world.path import SweptPath
from pedcue.world.people import describe, moved_on
from pedcue.world.priors import Priors
from pedcue.world.risk.collision import RiskModel
from pedcue.world.risk.crossing import CrossingFile
from pedcue.world.risk.crossing_net import CrossingNet, features
from pedcue.world.risk.cues import Assessment, Judges, assess
from pedcue.world.risk.events import CueEvents
from pedcue.world.risk.surroundings import Surroundings
from pedcue.world.sensors.projection import boxes_px, whole_boxes_px
from pedcue.world.sensors.rig import Health, Rig
from pedcue.world.sensors.zones import zone_of
from pedcue.world.tracking.track import Track
from pedcue.world.tracking.tracker import Sighting, Tracker

_LONGEST_STEP_S = 10.0
_LATEST_S = PARAMETERS.visibility.lapse_s


class Step(NamedTuple):
    message: FrameMessage
    events: list[EventMessage]


class Models(Struct, frozen=True):
    """The bundle in use from here on, and the part of it that reads no pixels."""

    version: int
    crossing: CrossingFile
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
        self._start_afresh()
        if models:
            self.use(models)

    def configure(self, settings: Settings) -> None:
        """Tracks do not outlive their geometry, so step a fault first to end their cues."""
        before, self.settings = self.settings, settings
        if any(
            getattr(before, name) != getattr(settings, name)
            for name in ("all_cameras", "vehicle", "cues")
        ):
            self._start_afresh()

    def use(self, models: Models) -> None:
        """Tracks and cues carry on."""
        self.models, priors = models, models.priors
        dynamics = Dynamics(priors.habits, priors.boxes.lasting_s)
        self._loaded = _LoadedModels(priors, dynamics, CrossingNet(models.crossing))

    def skip(self, messages: int) -> None:
        """For those that a log lacks."""
        self._seq += messages

    def step(self, measured: Measurements) -> Step:
        """The message's `latency_ms` is left to the caller, who has the clock."""
        self._remembered = measured.remembered or self._remembered
        people = self._advance(measured)
        fault = not self._rig.has_picture
        changes = self._events.fault() if fault else self._events.changes(people)
        health = self._rig.health(measured.t_s, self._heading_for())
        reasons = self._reasons(measured, health, len(people))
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
        """For the size of the last frame, and aimed as has been learned."""
        return self._camera.lens

    @property
    def camera_height_m(self) -> float:
        """As set, or as learned."""
        return self._camera.height.m

    @property
    def mounting(self) -> Mounting | None:
        """The camera's angles, once they have been learned, and its bonnet."""
        learned = self._camera.extrinsics.learned
        return learned and replace(learned, bonnet=self._camera.learned_bonnet)

    @property
    def bonnet(self) -> list[float] | None:
        """The share of the frame's height that it hides in each column: as set, or as learned."""
        return self._camera.bonnet

    @property
    def needs_mounting(self) -> bool:
        """What an earlier drive learned would be of use."""
        return not (self._recalled or (self._camera.extrinsics.has_reference and self.bonnet))

    @property
    def ground(self) -> GroundView | None:
        """As the front camera showed it at its last detection cycle."""
        return self.grounds.get(FRONT)

    @property
    def tracks(self) -> list[Track]:
        """Tentative and hidden ones too. They are for reading, by those who fit models."""
        return self._tracker.tracks

    def predicted_paths(self, times_s: Sequence[float]) -> dict[int, PredictedPath]:
        """Of everyone in the last message, by their ids."""
        if not (self._loaded and self._rig.has_picture):
            return {}
        return {
            each.track.id: forecast(each.track, self._loaded.dynamics, self._odometry, times_s)
            for each in self._shown[:MAX_PEOPLE]
        }

    def track_boxes_px(self) -> list[tuple[float, float, float, float]]:
        """With one camera: where each track shows, or would, at the last detection cycle."""
        outlines = [track.silhouette.outline for track in self.tracks]
        return boxes_px(outlines, self.lens, self._camera.viewpoint)

    def crossing_features(self) -> list[list[float]]:
        """What the crossing model is given for each track."""
        path = self._swept_path()
        return [
            features(t, path.encounter(t.motion, t.orientation, t.line_of_sight[1]))
            for t in self.tracks
        ]

    def _start_afresh(self) -> None:
        self._t_s: float | None = None
        self._recalled = False
        self._odometry, self._rig = Odometry(self.settings), Rig(self.settings)
        self._camera = self._rig.front.sensor
        self._tracker = Tracker(self.settings, self._odometry, self._rig, self._ids)
        self._travels = {name: Travel() for name in self._rig.lookouts}
        """Since each camera's last detection cycle."""
        self.grounds: dict[str, GroundView] = {}
        self._shown: list[Assessment] = []
        self._people: list[Pedestrian] = []

    def _advance(self, measured: Measurements) -> list[Pedestrian]:
        """Gives everyone who is in view or holds a cue, the most urgent first."""
        t_s, cycle = measured.t_s, measured.cycle
        # A live camera has no cuts: what looks like one is a wiper or a tunnel's mouth.
        cut = cycle and cycle.cut and not measured.live
        if cut or (self._t_s is not None and t_s < self._t_s):
            self._start_afresh()
        front = FurtherFrame(FRONT, t_s, measured.troubles, measured.size_px, cycle)
        frames = [each for each in (front, *measured.further) if each.camera in self._rig.lookouts]
        for frame in frames:
            self._rig.lookouts[frame.camera].hear(frame.troubles, frame.size_px)
        if self._loaded is None:
            return []
        dt_s, self._t_s = 0.0 if self._t_s is None else t_s - self._t_s, t_s
        if self._remembered:
            self._camera.extrinsics.recall(self._remembered)
            self._camera.learned_bonnet = self._camera.learned_bonnet or self._remembered.bonnet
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
        """`cycles` has those of the cameras that ran one, each with the time of its picture."""
        odometry, priors, lookouts = self._odometry, models.priors, self._rig.lookouts
        flow = cycles[FRONT][1].flow if FRONT in cycles else None
        travel = odometry.end_cycle(self._camera.visual_motion(flow) if flow else None)
        realigned = {
            name: lookouts[name].sensor.realign(cycle, odometry.sideslip_rad)
            for name, (_, cycle) in cycles.items()
        }
        path = self._swept_path()
        self._tracker.predict(travel, realigned, models.dynamics, path)
        for sighting in self._sightings(t_s, travel, cycles, path, priors):
            self._tracker.update(t_s, sighting, path, models.dynamics, priors.existence)

        self._shown, self._people = [], []
        if any(track.confirmed for track in self.tracks):
            cues, sides = (
                self.settings.cues,
                (self._rig.looks_to("left"), self._rig.looks_to("right")),
            )
            judges = Judges(
                path,
                RiskModel(path, cues, priors.habits),
                Surroundings(path, odometry, cues, priors.habits, *sides),
                models.crossing,
                {name: each.map_trust * cues.trust_kerbs for name, each in lookouts.items()},
            )
            self._shown = assess(t_s, self.tracks, judges, cues)
            self._people = self._described()

    def _sightings(
        self,
        t_s: float,
        travel: Travel,
        cycles: dict[str, tuple[float, DetectionCycle]],
        path: SweptPath,
        priors: Priors,
    ) -> list[Sighting]:
        """The oldest picture first."""
        sightings = []
        for name, lookout in self._rig.lookouts.items():
            camera, since = lookout.sensor, self._travels[name] + travel
            self._travels[name] = Travel()
            if name in cycles:
                taken_s, cycle = cycles[name]
                camera.learned_bonnet = cycle.bonnet or camera.learned_bonnet
                lookout.end_cycle(t_s, since.dt_s, cycle)
                self.grounds[name] = GroundView(copy.copy(camera.lens), camera.viewpoint, path)
                observations = camera.observe(cycle.detections, priors.boxes)
                late_s = min(max(t_s - taken_s, -_LATEST_S), _LATEST_S)
                sightings.append(Sighting(name, observations, since, late_s))
            elif lookout.is_searching(t_s):
                self._travels[name] = since
            else:
                sightings.append(Sighting(name, [], since, 0.0))
        return sorted(sightings, key=lambda each: -each.late_s)

    def _swept_path(self) -> SweptPath:
        return SweptPath(self.settings, self._odometry, self._camera.extrinsics.yaw.sd_rad)

    def _described(self) -> list[Pedestrian]:
        people, odometry = [], self._odometry
        boxes = self._boxes_px([each.track.silhouette.outline for each in self._shown])
        for each, box in zip(self._shown, boxes, strict=True):
            track, x_m, y_m = each.track, each.encounter.x_m, each.encounter.y_m
            lookout = self._rig.lookouts[track.camera]
            # Someone whom the flank is about to pass belongs to that side already.
            at_flank = track.cue.level and track.cue.is_for_flank
            zone = zone_of(
                min(x_m, -1e-3) if at_flank else x_m, y_m, self.settings.vehicle, odometry.reversing
            )
            known = lookout.sensor.settings.hfov_deg is not None, lookout.map_trust > LIKELY
            people.append(describe(each, box, zone, odometry.speed_mps, *known))
        return people

    def _people_between_cycles(self) -> list[Pedestrian]:
        if not self._shown:
            return []
        boxes = self._boxes_px([each.track.outline_now(self._odometry) for each in self._shown])
        dt_s = self._odometry.travel.dt_s
        return [
            moved_on(person, box, dt_s, each.encounter.closing_mps)
            for each, person, box in zip(self._shown, self._people, boxes, strict=True)
        ]

    def _boxes_px(
        self, outlines: list[tuple[float, float, float, float]]
    ) -> list[tuple[int, int, int, int]]:
        """Of those who are shown, each in their own camera's frame."""
        cameras, boxes = [each.track.camera for each in self._shown], {}
        for name in set(cameras):
            own = [each for each, camera in zip(outlines, cameras, strict=True) if camera == name]
            sensor = self._rig.lookouts[name].sensor
            boxes[name] = iter(whole_boxes_px(own, sensor.lens, sensor.viewpoint))
        return [next(boxes[name]) for name in cameras]

    def _heading_for(self) -> list[Zone]:
        """The zones that must be watched for `none` to mean anything."""
        odometry = self._odometry
        if odometry.reversing:
            return ["behind"]
        zones: list[Zone] = ["ahead"]
        # Faster than this, the vehicle has seen the close zone just before it gets there.
        creeps = not odometry.knows_speed or odometry.speed_mps < COMMON.slow_mps
        if creeps and self.settings.camera.is_calibrated:
            zones.append("close")
        if (side := odometry.turning_to) and side in self._rig.fitted:
            zones.append(side)
        return zones

    def _reasons(self, measured: Measurements, health: Health, people: int) -> tuple[Reason, ...]:
        """The worst first."""
        unfitted = set(self._heading_for()) - self._rig.fitted
        reversing = (self._odometry if self._loaded else measured.vehicle).reversing
        looks_away = "ahead" in unfitted and not self.settings.camera.looks_ahead
        found: dict[Reason, bool] = {
            "blind_zone": self._rig.has_picture and ("close" in unfitted or looks_away),
            "crowded": people > MAX_PEOPLE,
            "reversing": reversing and "behind" not in self._rig.fitted,
            "speed_disputed": self._odometry.speed_dispute.holds,
            "yaw_rate_disputed": self._odometry.yaw_rate_dispute.holds,
            "camera_moved": self._camera.extrinsics.moved,
            "uncalibrated": measured.live
            and not all(each.sensor.settings.is_calibrated for each in self._rig.lookouts.values()),
        }
        return tuple(each for each in REASONS if each in health.reasons or found.get(each))


def _zone_cues(people: list[Pedestrian], watched: set[Zone]) -> Zones:
    cues: dict[str, Cue] = dict.fromkeys(watched, "none")
    cues.update((each.zone, each.cue) for each in reversed(people) if each.cue != "none")
    return Zones(**cues)
