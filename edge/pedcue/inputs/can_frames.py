"""Which CAN frames say something of the vehicle's motion, and how each is read."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from can import Message

from pedcue.inputs.readings import Dropped, Item, Items

EXACT_MASK = 0x1FFFFFFF
PGN_MASK = 0x03FFFF00
"""J1939's parameter group, whatever its priority and sender."""

# No signal is sent this often, but a controller repeats a frame that nobody acknowledges.
_REPEATS, _REPEATS_WITHIN_S = 100, 0.25
_REMEMBERED_IDS = 4096
_UNACKNOWLEDGED = Dropped(
    "one frame repeats, as when nobody acknowledges it; for a gateway that is alone on its bus, "
    "set can.acknowledge"
)


class Decoder(NamedTuple):
    can_id: int
    mask: int
    extended: bool
    read: Callable[[int, bytes], Items]
    """Takes a frame's id and data."""
    needs_fd: bool = False


def read_frame(decoders: Sequence[Decoder], can_id: int, extended: bool, data: bytes) -> Items:
    for decoder in _matching(decoders, can_id, extended) if data else ():  # a request has none
        yield from decoder.read(can_id, data)


def _matching(decoders: Sequence[Decoder], can_id: int, extended: bool) -> list[Decoder]:
    return [d for d in decoders if not (can_id ^ d.can_id) & d.mask and extended == d.extended]


class FrameReader:
    """Decodes one bus's frames in order. It drops retransmissions, whose values are stale."""

    def __init__(self, decoders: Sequence[Decoder]) -> None:
        # Most frames in a log are of no use, so each id is looked up only once.
        self._decoders_of = lru_cache(_REMEMBERED_IDS)(partial(_matching, decoders))
        self._last: tuple[int, bytes] | None = None
        self._times_s: deque[float] = deque(maxlen=_REPEATS)
        self._repeats = False

    def read(self, frame: Message) -> list[Item]:
        can_id, data = content = frame.arbitration_id, bytes(frame.data)
        if frame.is_error_frame:
            return []
        is_after_a_pause = self._times_s and frame.timestamp - self._times_s[-1] > _REPEATS_WITHIN_S
        if content != self._last or is_after_a_pause:
            self._last, self._repeats = content, False
            self._times_s.clear()
        self._times_s.append(frame.timestamp)
        if len(self._times_s) == _REPEATS:
            # The looser limit keeps a pause in our own reading from ending the verdict.
            limit_s = _REPEATS_WITHIN_S * (3 if self._repeats else 1)
            self._repeats = frame.timestamp - self._times_s[0] < limit_s
        if self._repeats:
            return [_UNACKNOWLEDGED]
        decoders = self._decoders_of(can_id, frame.is_extended_id)
        return list(read_frame(decoders, can_id, frame.is_extended_id, data)) if decoders else []
