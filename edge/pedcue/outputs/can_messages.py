"""A frame's message as CAN messages, encoded by the DBC that we publish."""

from pathlib import Path

from cantools import database
from cantools.database import can
from crccheck.crc import Crc8SaeJ1850
from msgspec.structs import asdict

from pedcue.messages import FrameMessage, Pedestrian

DBC = Path(__file__).parents[1] / "assets" / "pedcue.dbc"
_COUNTER_WRAP = 16


class CueEncoder:
    def __init__(self) -> None:
        dbc = database.load_file(DBC)
        assert isinstance(dbc, can.Database)
        self._frame, *self._people, self._zones = dbc.messages
        self._counter = 0

    def encode(self, message: FrameMessage, clock_ms: int) -> list[bytes]:
        """Every person's message is sent even if empty, since a receiver keeps the last value."""
        summary: dict[str, object] = {
            "cue": message.cue,
            "status": message.status,
            "reason": message.reason or "none",
            "people": len(message.pedestrians),
            "valid_ms": message.valid_ms,
            "clock_ms": clock_ms % (1 << 16),
        }
        people = message.pedestrians
        payloads = [self._pack(self._frame, summary)] + [
            self._pack(layout, _person(people[rank]) if rank < len(people) else _NOBODY)
            for rank, layout in enumerate(self._people)
        ]
        if message.cameras:
            payloads.append(self._pack(self._zones, _zones(message, len(self._people))))
        self._counter = (self._counter + 1) % _COUNTER_WRAP
        return payloads

    def _pack(self, layout: can.Message, values: dict[str, object]) -> bytes:
        values = values | {"counter": self._counter, "checksum": 0}
        fitted = {signal.name: _fit(signal, values.get(signal.name)) for signal in layout.signals}
        data = layout.encode(fitted, strict=False)[:-1]
        return data + bytes([Crc8SaeJ1850.calc(data)])


_NOBODY: dict[str, object] = {"cue": "nobody", "kind": 0, "id": 0}


def _person(person: Pedestrian) -> dict[str, object]:
    measures = ("cue", "kind", "x_m", "y_m", "ttc_s", "looking", "crossing")
    return {name: getattr(person, name) for name in measures} | {"id": person.id % 256}


def _zones(message: FrameMessage, places: int) -> dict[str, object]:
    people = message.pedestrians
    placed = {
        f"zone_{rank + 1}": people[rank].zone if rank < len(people) else "nobody"
        for rank in range(places)
    }
    return {**asdict(message.zones), **placed, "why_1": (people and people[0].why) or "none"}


def _fit(signal: can.Signal, value: object) -> str | float:
    if isinstance(value, int | float):
        assert signal.minimum is not None and signal.maximum is not None
        return max(signal.minimum, min(value, signal.maximum))
    return str(value or "unknown")
