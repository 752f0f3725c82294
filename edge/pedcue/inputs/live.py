"""The inputs of a unit in a vehicle, on the monotonic clock."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from pedcue.inputs import mqtt, serial
from pedcue.inputs.health import InputHealth
from pedcue.inputs.readings import Items, Source
from pedcue.inputs.signals import Signals
from pedcue.records import Stamp, VehicleMotion
from pedcue.settings import Settings
from pedcue.transport.connection import Connection

SYNCHRONISED = Path("/run/systemd/timesync/synchronized")


class LiveInputs:
    """Opens CAN, GPS and the pins. The MQTT and serial outputs pass on what they receive."""

    def __init__(self, settings: Settings) -> None:
        self._signals = Signals()
        self._own: dict[Source, Connection] = {}
        self.links: dict[Source, Connection] = {}
        self._own |= self._can_input(settings)
        if settings.gps.port:
            from pedcue.inputs.gps_input import GpsInput

            self._own["gps"] = GpsInput(settings.gps, partial(self._hear, "gps"))
        if settings.indicator.pins:
            from pedcue.inputs.pins_input import PinsInput

            self._own["pins"] = PinsInput(settings.indicator, partial(self._hear, "pins"))

    def start(self) -> None:
        for connection in self._own.values():
            connection.start()

    def close(self) -> None:
        for connection in self._own.values():
            connection.close()

    def stop_can(self) -> None:
        if can := self._own.get("can"):
            can.close()
            self._own = {source: each for source, each in self._own.items() if each is not can}

    def start_can(self, settings: Settings) -> None:
        """Opens CAN again after `stop_can`, perhaps on another link."""
        for can in (added := self._can_input(settings)).values():
            can.start()
        self._own = added | self._own

    def on_mqtt_message(self, payload: bytes, retained: bool) -> None:
        self._hear("mqtt", mqtt.read_payload(payload, retained))

    def on_serial_line(self, line: bytes) -> None:
        self._hear("serial", serial.read_line(line))

    def motion(self, t_s: float = 0.0) -> VehicleMotion:
        """The newest motion. The frame's time is ignored."""
        return self._signals.motion(time.monotonic())

    def stamp(self, frame_s: float) -> Stamp:
        """Uses the system clock only if it is synchronised: a Pi's clock stops while it is off."""
        stamp = self._signals.stamp(time.monotonic(), frame_s)
        if SYNCHRONISED.exists():
            return replace(stamp, utc_s=round(time.time(), 2), clock="system")
        return stamp

    def health(self) -> list[InputHealth]:
        return [
            self._signals.health(source, connection.name, connection.problem, time.monotonic())
            for source, connection in (self._own | self.links).items()
        ]

    def _can_input(self, settings: Settings) -> dict[Source, Connection]:
        if not settings.can.channel:
            return {}
        from pedcue.inputs.can_input import CanInput

        hear = partial(self._hear, "can")
        return {"can": CanInput(settings.can, settings.can_cues.channel, hear)}

    def _hear(self, source: Source, heard: Items) -> None:
        self._signals.hear(source, time.monotonic(), heard)
