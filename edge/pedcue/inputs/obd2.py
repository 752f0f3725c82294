"""OBD-II over ISO 15765-4: the request for the vehicle's speed, and its replies."""

from pedcue.inputs.can_frames import Decoder
from pedcue.inputs.readings import MPS_PER_KMH, Items, Reading

REQUEST_IDS = {"11-bit": 0x7DF, "29-bit": 0x18DB33F1}
REQUEST = b"\x02\x01\x0d".ljust(8, b"\xcc")  # control units ignore a frame that is not padded
_SPEED_REPLY = b"\x41\x0d"


def _read(can_id: int, data: bytes) -> Items:
    """The first byte is the length of a reply that fits one frame."""
    if 3 <= data[0] < len(data) and data[1:3] == _SPEED_REPLY:
        yield Reading("speed_mps", data[3] * MPS_PER_KMH, f"OBD-II {can_id:X}")


DECODERS = (Decoder(0x7E8, 0x7F8, False, _read), Decoder(0x18DAF100, 0x1FFFFF00, True, _read))
