"""Settings: one section a struct, with the defaults."""

from typing import TYPE_CHECKING

from msgspec import field
from msgspec.structs import replace

from pedcue.records import FRONT
from pedcue.settings.cameras import check_names, placed
from pedcue.settings.device import Capture, Mqtt, Recorder, Runtime, Section, Serial, Update
from pedcue.settings.scene import Camera, Cues, FurtherCamera, Vehicle
from pedcue.settings.wiring import Alert, Can, CanCues, Gps, Indicator, check_unshared
from pedcue.system.lazy import on_first_use

__all__ = ["Camera", "Cues", "FurtherCamera", "Settings", "Vehicle"]

if not TYPE_CHECKING:
    __getattr__ = on_first_use(__name__)


class Settings(Section, frozen=True):
    camera: Camera = field(default_factory=Camera)
    vehicle: Vehicle = field(default_factory=Vehicle)
    cues: Cues = field(default_factory=Cues)
    capture: Capture = field(default_factory=Capture)
    mqtt: Mqtt = field(default_factory=Mqtt)
    serial: Serial = field(default_factory=Serial)
    can: Can = field(default_factory=Can)
    can_cues: CanCues = field(default_factory=CanCues)
    gps: Gps = field(default_factory=Gps)
    alert: Alert = field(default_factory=Alert)
    recorder: Recorder = field(default_factory=Recorder)
    runtime: Runtime = field(default_factory=Runtime)
    update: Update = field(default_factory=Update)
    cameras: dict[str, FurtherCamera] = field(default_factory=dict)
    indicator: Indicator = field(default_factory=Indicator)

    @property
    def all_cameras(self) -> dict[str, Camera]:
        """By name, the front one first."""
        further = {
            name: placed(name, each.geometry, self.vehicle) for name, each in self.cameras.items()
        }
        return {FRONT: self.camera, **further}

    def capture_of(self, camera: str) -> Capture:
        if camera == FRONT:
            return self.capture
        return replace(self.capture, rotation_deg=self.cameras[camera].rotation_deg)

    def __post_init__(self) -> None:
        check_names(self.cameras)
        if self.can.channel and self.can.channel == self.can_cues.channel:
            if self.can.is_serial:
                raise ValueError("can and can_cues cannot share a serial adapter; use SocketCAN")
            ours, theirs = ((bus.bitrate, bus.data_bitrate) for bus in (self.can_cues, self.can))
            if self.can_cues.bitrate and ours != theirs:
                raise ValueError("can and can_cues share a channel, so set can.bitrate alone")
        if self.gps.port and self.gps.port == self.serial.port:
            raise ValueError("gps.port and serial.port cannot be the same port")
        check_unshared([*self.indicator.pins.values(), *self.alert.pins * self.alert.enabled])
        if self.cameras and not self.can_cues.has_fifth_id:
            raise ValueError("several cameras need a fifth id on CAN, so lower can_cues.id")
