"""What the frame loop hands to every output."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from msgspec import structs

from pedcue.measurements import Measurements, Mounting
from pedcue.messages import EventMessage, FrameMessage, StatusMessage
from pedcue.records import Image, Stamp, StreetMaps
from pedcue.settings import Settings
from pedcue.world import Models, Step, World
from pedcue.world.ground_view import GroundView

_ONLINE = StatusMessage(online=True)


class FurtherView(NamedTuple):
    """The newest picture of a further camera, which is borrowed, and what is known of it."""

    image: Image | None = None
    maps: StreetMaps | None = None
    ground: GroundView | None = None


@dataclass(frozen=True, slots=True)
class Report:
    message: FrameMessage
    events: list[EventMessage]
    status: StatusMessage
    image: Image | None = None
    """Borrowed: good only until `send` returns."""
    measured: Measurements | None = None
    models: Models | None = None
    settings: Settings | None = None
    maps: StreetMaps | None = None
    stamp: Stamp | None = None
    """It is renewed once a second."""
    mounting: Mounting | None = None
    """The front camera's extrinsics, as estimated so far."""
    ground: GroundView | None = None
    further: Mapping[str, FurtherView] = field(default_factory=dict)
    """Each further camera by name, in the order of the settings."""
    stages_ms: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        step: Step,
        measured: Measurements | None,
        world: World,
        unit: StatusMessage = _ONLINE,
        image: Image | None = None,
        maps: StreetMaps | None = None,
        stamp: Stamp | None = None,
        stages_ms: Mapping[str, float] | None = None,
    ) -> "Report":
        """`unit` holds the fields of the status that do not come from the frame's message."""
        message, vehicle = step.message, step.message.vehicle
        status = structs.replace(
            unit,
            name=world.settings.vehicle.name,
            boot=message.boot,
            status=message.status,
            reason=message.reason,
            reasons=message.reasons,
            cameras=message.cameras,
            model=message.model,
            speed_source=None if vehicle.speed_mps is None else vehicle.source,
        )
        return cls(
            message,
            step.events,
            status,
            image=image,
            measured=measured,
            models=world.models,
            settings=world.settings,
            maps=maps,
            stamp=stamp,
            mounting=world.mounting,
            ground=world.ground,
            stages_ms=stages_ms or {},
        )


class Output(Protocol):
    def send(self, report: Report) -> None: ...

    def close(self) -> None: ...
