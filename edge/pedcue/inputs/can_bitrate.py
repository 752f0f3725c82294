"""Finds a bus's bit rate by listening only, so that a wrong guess disturbs nothing."""

import time
from collections.abc import Callable

from can import CanError

from pedcue.errors import PedcueError
from pedcue.settings.wiring import Bus
from pedcue.transport.can_bus import open_bus

BITRATES = (500_000, 250_000, 125_000, 1_000_000, 100_000, 50_000)

_LISTEN_S = 1.0
# At a wrong rate a frame passes its checksum about once in 32,768 tries.
_SURE_FRAMES = 3


def find_bitrate(
    channel: str, data_bitrate: int | None, listen: Callable[[Bus], None]
) -> int | None:
    """`listen` sets a SocketCAN link up to listen only. A serial adapter needs none of that."""
    for bitrate in BITRATES:
        bus = Bus(channel, bitrate, data_bitrate and max(data_bitrate, bitrate))
        if not bus.is_serial:
            listen(bus)
        try:
            if _hears_frames(bus):
                return bitrate
        except (CanError, OSError) as error:
            raise PedcueError(f"{channel}: {error}") from None
    return None


def _hears_frames(settings: Bus) -> bool:
    with open_bus(settings, [], is_active=False) as bus:
        heard, until_s = 0, time.monotonic() + _LISTEN_S
        while heard < _SURE_FRAMES and (left_s := until_s - time.monotonic()) > 0:
            heard += bool((frame := bus.recv(left_s)) and not frame.is_error_frame)
    return heard == _SURE_FRAMES
