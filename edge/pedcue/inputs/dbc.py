"""Any vehicle's signals, by their names in its DBC and in that file's own units."""

import math
import re
from collections.abc import Callable
from pathlib import Path

from cantools.database import errors

from pedcue.errors import PedcueError
from pedcue.inputs.can_frames import EXACT_MASK, PGN_MASK, Decoder
from pedcue.inputs.dbc_file import DbcFile, FoundSignal
from pedcue.inputs.indicator import LAMPS
from pedcue.inputs.readings import MPS_PER_KMH, MPS_PER_MPH, Dropped, Items, Reading, Signal
from pedcue.settings.wiring import Can

# Patterns for a unit's letters alone, since every maker spells it differently.
_SPEED_UNITS = {
    "kmp?hr?|kph|kilomet(er|re)s?perhour": MPS_PER_KMH,
    "mp?s(ec)?|met(er|re)s?persecond?": 1.0,
    "mph|miles?perhour": MPS_PER_MPH,
}
_YAW_RATE_UNITS = {
    "(deg|degrees?|degreofarc|grad)(per)?s(e[ck]|econd?)?|dps": 1.0,
    "rad(ians?)?(per)?s(ec|econd?)?": math.degrees(1),
}
_STANDING = re.compile("stand|still|stop|stationary|zero|straight|^0", re.IGNORECASE)
# Toyota sends its indicator only when it changes, and otherwise every ten seconds.
_INDICATOR_VALID_S = 12.0

_Convert = Callable[[float, bytes], float | str | None]
"""Takes a raw value and its frame. Gives a measurement, or the value's name, such as Fault."""
_Condition = tuple[FoundSignal, Callable[[float], bool]]


def load_decoders(settings: Can) -> list[Decoder]:
    assert settings.dbc
    dbc, decoders = DbcFile(Path(settings.dbc)), []
    if name := settings.speed:
        found = dbc.find(name.removeprefix("-"))
        scale = _scale(dbc, found, "speed", settings, _SPEED_UNITS)
        decoders.append(_decoder(found, "speed_mps", _quantity(found, scale)))
    if name := settings.yaw_rate:
        decoders.append(_yaw_rate(dbc, dbc.find(name.removeprefix("-")), settings))
    if name := settings.reverse:
        decoders.append(_flag(*_condition(dbc, "reverse", name), "reverse"))
    if settings.indicator:
        for lamp, lit in zip(LAMPS.values(), _lamps(dbc, settings.indicator), strict=True):
            decoders.append(_flag(*lit, lamp, _INDICATOR_VALID_S))
    return decoders


def _lamps(dbc: DbcFile, names: str | tuple[str, ...]) -> list[_Condition]:
    """Left and right: a condition for each, or one signal whose values are named for the sides."""
    if not isinstance(names, str):
        return [_condition(dbc, "indicator", name) for name in names]
    found = dbc.find(re.split("[=,]", names)[0].strip())
    words = {raw: str(text).lower() for raw, text in (found.signal.choices or {}).items()}
    left, right = (
        {raw for raw, word in words.items() if re.search(f"{side}|both|hazard", word)}
        for side in LAMPS
    )
    if not (left - right and right - left) or re.search("[=,]", names):
        raise PedcueError(
            f"{dbc.path}: can.indicator must be a signal with values named left and right, or "
            'a list of two, the left first: ["LEFT", "RIGHT"] or ["SIGNAL=1", "SIGNAL=2"]'
        )
    return [(found, left.__contains__), (found, right.__contains__)]


def _flag(
    found: FoundSignal,
    holds: Callable[[float], bool],
    meaning: Signal,
    valid_s: float | None = None,
) -> Decoder:
    return _decoder(found, meaning, lambda raw, data: float(holds(raw)), valid_s)


def _scale(
    dbc: DbcFile, found: FoundSignal, key: str, settings: Can, units: dict[str, float]
) -> float:
    """The factor to our unit. It is negative if the name in the settings has a minus sign."""
    name, unit = getattr(settings, key), getattr(settings, f"{key}_unit") or found.signal.unit or ""
    letters = re.sub("^unit|[^a-z]", "", unit.lower().replace("°", "deg"))
    for pattern, scale in units.items():
        if re.fullmatch(pattern, letters):
            return -scale if name.startswith("-") else scale
    raise PedcueError(f"{dbc.path}: the unit of {name} is {unit!r}; state it as can.{key}_unit")


def _quantity(found: FoundSignal, scale: float) -> _Convert:
    """A value that has a name, such as Fault or SNA, is no measurement, unless it says zero."""
    conversion = found.signal.conversion
    names: dict[float, object] = {**(found.signal.choices or {})}  # type: ignore[dict-item]

    def convert(raw: float, data: bytes) -> float | str:
        value = raw * conversion.scale + conversion.offset
        name = str(names.get(raw, ""))
        is_zero = abs(value) <= abs(conversion.scale) and _STANDING.search(name)
        return name if name and not is_zero else value * scale

    return convert


def _yaw_rate(dbc: DbcFile, found: FoundSignal, settings: Can) -> Decoder:
    size = _quantity(found, _scale(dbc, found, "yaw_rate", settings, _YAW_RATE_UNITS))
    if not settings.yaw_rate_sign:
        signal, conversion = found.signal, found.signal.conversion
        ends = conversion.offset, conversion.offset + conversion.scale * (2**signal.length - 1)
        if not (signal.is_signed or conversion.is_float or min(ends) < 0 < max(ends)):
            raise PedcueError(
                f"{dbc.path}: {settings.yaw_rate} is never negative, so it cannot tell left from "
                "right; set can.yaw_rate_sign to the signal that is 1 in a right turn"
                + (f", perhaps one of {', '.join(found.flags[:20])}" if found.flags else "")
            )
        return _decoder(found, "yaw_rate_dps", size)
    sign, is_negative = _condition(dbc, "yaw_rate_sign", settings.yaw_rate_sign, found)

    def convert(raw: float, data: bytes) -> float | str | None:
        value, raw_sign = size(raw, data), _raw(sign, data)
        if not isinstance(value, float) or raw_sign is None:
            return value if isinstance(value, str) else None
        return -value if is_negative(raw_sign) else value

    return _decoder(found, "yaw_rate_dps", convert)


def _condition(dbc: DbcFile, key: str, text: str, beside: FoundSignal | None = None) -> _Condition:
    """`text` is SIGNAL=VALUE, by the value's name or number. A flag needs no value."""
    name, _, wanted = (part.strip() for part in text.partition("="))
    signal = (found := dbc.find(name, beside)).signal
    wanted = wanted or "1" * (signal.length == 1)
    named = {str(text): raw for raw, text in (signal.choices or {}).items()}
    if wanted in named:
        return found, lambda raw: raw == named[wanted]
    if not re.fullmatch(r"-?\d{1,20}", wanted):
        choices = "".join(f"{text!r}, " for text in named)
        raise PedcueError(f"{dbc.path}: write can.{key} as {name}=VALUE, with {choices}a number")
    return (
        found,
        lambda raw: raw * signal.conversion.scale + signal.conversion.offset == int(wanted),
    )


def _raw(found: FoundSignal, data: bytes) -> float | None:
    try:
        values = found.message.decode_simple(
            data, decode_choices=False, scaling=False, allow_truncated=True
        )
    except (errors.DecodeError, KeyError):  # the frame is on another page of a multiplexer
        return None
    return value if isinstance(value := values.get(found.signal.name), int | float) else None


def _decoder(
    found: FoundSignal, meaning: Signal, convert: _Convert, valid_s: float | None = None
) -> Decoder:
    message, name = found.message, found.signal.name.removeprefix("S")

    def read(can_id: int, data: bytes) -> Items:
        raw, sender = _raw(found, data), f"{message.name} ({can_id:X})"
        value = None if raw is None else convert(raw, data)
        if isinstance(value, float):
            yield Reading(meaning, value, sender, valid_s)
        elif value:
            yield Dropped(f"{message.name}.{name} says {value[:40]!a}", (meaning, sender))
        elif not found.signal.multiplexer_ids:
            yield Dropped(f"{message.name} is too short to hold {name}")

    by_pgn = message.protocol == "j1939" and message.is_extended_frame
    mask = PGN_MASK if by_pgn else EXACT_MASK
    return Decoder(message.frame_id, mask, message.is_extended_frame, read, message.length > 8)
