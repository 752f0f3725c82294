"""SAE J1939, of lorries and buses: wheel-based speed, yaw rate, gear and the indicator."""

import math
from collections.abc import Callable

from pedcue.inputs.can_frames import PGN_MASK, Decoder
from pedcue.inputs.indicator import lamp_readings
from pedcue.inputs.readings import MPS_PER_KMH, Dropped, Items, Reading, Signal

# These values of a parameter's highest byte mean that it holds no measurement.
_FIRST_RESERVED, _ERROR = 0xFB, 0xFE
_NEUTRAL = 125
_LIGHT_CONTROLS_PGN = 64972
_LEFT, _RIGHT, _NOT_AVAILABLE = 1, 2, 15


def _sender(can_id: int) -> str:
    return f"J1939 address {can_id & 0xFF:02X}"


def _parameter(pgn: int, place: slice, signal: Signal, scale: Callable[[int], float]) -> Decoder:
    def read(can_id: int, data: bytes) -> Items:
        sender = _sender(can_id)
        if len(data) < place.stop:
            yield Dropped(f"PGN {pgn} is too short")
        elif (highest := data[place.stop - 1]) < _FIRST_RESERVED:
            yield Reading(signal, scale(int.from_bytes(data[place], "little")), sender)
        elif highest == _ERROR:
            yield Dropped(f"{sender} reports an error in place of {signal}", (signal, sender))

    return Decoder(pgn << 8, PGN_MASK, True, read)


def _read_light_controls(can_id: int, data: bytes) -> Items:
    """The second byte has the turn signal's switch (SPN 2876), and above it the hazard lights'."""
    if len(data) < 2:
        return [Dropped(f"PGN {_LIGHT_CONTROLS_PGN} is too short")]
    turn, is_hazard = data[1] & 0xF, data[1] >> 4 & 3 == 1
    if turn == _NOT_AVAILABLE:
        return []
    return lamp_readings(is_hazard or turn == _LEFT, is_hazard or turn == _RIGHT, _sender(can_id))


DECODERS = (
    _parameter(65265, slice(1, 3), "speed_mps", lambda raw: raw / 256 * MPS_PER_KMH),
    _parameter(61449, slice(3, 5), "yaw_rate_dps", lambda raw: math.degrees(raw / 8192 - 3.92)),
    _parameter(61445, slice(3, 4), "reverse", lambda raw: float(raw < _NEUTRAL)),
    Decoder(_LIGHT_CONTROLS_PGN << 8, PGN_MASK, True, _read_light_controls),
)
