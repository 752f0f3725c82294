"""Measurements in, messages out. No pixels, clock or I/O: so driving and replay are one code."""

import itertools
import secrets
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from pedcue.measurements import Measurements, Mounting
from pedcue.messages import (
    BLINDING,
    CUES,
    REASONS,
    EventMessage,
    FrameMessage,
    Motion,
    Pedestrian,
    Reason,
    Status,
)
from pedcue.records import MAX_PEOPLE
from pedcue.scene import Scene
from pedcue.scene.announcer import Announcer
from pedcue.scene.crossing import CrossingFile, CrossingModel
from pedcue.scene.priors import Priors
from pedcue.scene.sight import SightMonitor
from pedcue.settings import Settings

_LONGEST_STEP_S = 10.0


class Step(NamedTuple):
    message: FrameMessage
    events: list[EventMessage]


class Models(Struct, frozen=True):
    """The bundle in use from here on, and the part of it that reads no pixels."""

    version: int
    crossing: CrossingFile
    priors: Priors


class World:
    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        """Until it has models, only faults can be stepped."""
        self.settings, self.models = settings, models
        self.scene: Scene | None = None
        self._boot, self._seq, self._t_s = secrets.token_hex(4), 0, 0.0
        self._ids = itertools.count(1)
        self._announcer, self._sight = Announcer(), SightMonitor()
        self._remembered: Mounting | None = None

    def configure(self, settings: Settings) -> None:
        """Tracks do not outlive their geometry, so step a fault first to end their cues."""
        before, self.settings = self.settings, settings
        if any(
            getattr(before, name) != getattr(settings, name)
            for name in ("camera", "vehicle", "cues")
        ):
            self.scene = None

    def use(self, models: Models) -> None:
        """Tracks and cues carry on."""
        self.models = models
        if self.scene:
            self.scene.crossing = CrossingModel(models.crossing)
            self.scene.tracker.use(models.priors)

    def skip(self, messages: int) -> None:
        """For those that a log lacks."""
        self._seq += messages

    def step(self, measured: Measurements) -> Step:
        """The message's `latency_ms` is left to the caller, who has the clock."""
        people = self._follow(measured)
        fault = measured.size_px is None
        changes = self._announcer.fault() if fault else self._announcer.changes(people)
        reasons = self._reasons(measured, len(people))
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
            calibrated=self._calibrated,
            vehicle=self.scene.ego.message() if self.scene else Motion(),
            cue="unknown" if blind else highest,
            pedestrians=people[:MAX_PEOPLE],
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
    def _calibrated(self) -> bool:
        return None not in (self.settings.camera.hfov_deg, self.settings.camera.height_m)

    def _follow(self, measured: Measurements) -> list[Pedestrian]:
        look, dt_s, self._t_s = measured.look, measured.t_s - self._t_s, measured.t_s
        self._remembered = measured.remembered or self._remembered
        if self.models is None:
            return []
        # A live camera has no cuts: what looks like one is a wiper or a tunnel's mouth.
        if self.scene is None or dt_s < 0 or (look and look.cut and not measured.live):
            crossing = CrossingModel(self.models.crossing)
            self.scene, dt_s = Scene(self.settings, crossing, self.models.priors, self._ids), 0.0
        scene = self.scene
        if self._remembered:
            scene.ego.aim.recall(self._remembered)
            self._remembered = None
        scene.ego.advance(min(dt_s, _LONGEST_STEP_S), measured.vehicle, measured.size_px)
        if measured.size_px is None:
            return []
        if look is None:
            return scene.between_looks()
        people = scene.look(measured.t_s, look)
        if look.sight:
            ahead = scene.ego.lens.pixels([1, 0, 0])[0] / measured.size_px[0]
            self._sight.update(measured.t_s, look.sight, float(ahead))
        return people

    def _reasons(self, measured: Measurements, people: int) -> tuple[Reason, ...]:
        """The worst first."""
        ego = self.scene.ego if self.scene else None
        found: dict[Reason | None, bool] = {
            self._sight.trouble: measured.size_px is not None,
            "crowded": people > MAX_PEOPLE,
            "reversing": (ego or measured.vehicle).reversing,
            "speed_disputed": bool(ego and ego.disputed),
            "camera_moved": bool(ego and ego.aim.moved),
            "uncalibrated": measured.live and not self._calibrated,
        }
        return tuple(each for each in REASONS if each in measured.troubles or found.get(each))
