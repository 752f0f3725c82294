"""The topic `vehicle`: a JSON object with any of speed_mps, yaw_rate_dps, reverse and indicator."""

import msgspec

from pedcue.inputs.indicator import read_word
from pedcue.inputs.readings import Dropped, Items, Reading, Signal

MAX_PAYLOAD_BYTES = 256
_KEYS: dict[str, tuple[Signal, tuple[type, ...], str]] = {
    "speed_mps": ("speed_mps", (int, float), "a number"),
    "yaw_rate_dps": ("yaw_rate_dps", (int, float), "a number"),
    "reverse": ("reverse", (bool,), "true or false"),
}


def read_payload(payload: bytes, retained: bool = False) -> Items:
    if retained:
        return [Dropped("a retained message may be days old; publish without retain")]
    if len(payload) > MAX_PAYLOAD_BYTES:
        return [Dropped(f"a message is longer than {MAX_PAYLOAD_BYTES} bytes")]
    try:
        fields = msgspec.json.decode(payload, type=dict[str, object])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return [Dropped('a message is not a JSON object, such as {"speed_mps": 8.3}')]
    # A null indicator means off, as in a frame message. Any other null means no reading.
    lamps = read_word(str(fields.pop("indicator") or "")) if "indicator" in fields else []
    return lamps + [_read_field(key, value) for key, value in fields.items() if value is not None]


def _read_field(key: str, value: object) -> Reading | Dropped:
    if key not in _KEYS:
        return Dropped(f"the key {key[:40]!a} is none of {', '.join(_KEYS)}, indicator")
    signal, kinds, wanted = _KEYS[key]
    if isinstance(value, int | float) and type(value) in kinds:
        return Reading(signal, float(value))
    return Dropped(f"{key} must be {wanted}" + ", without quotes" * isinstance(value, str))
