"""The sizes of picture that every source accepts."""

from pedcue.errors import PedcueError
from pedcue.records import MAX_SIDE_PX, MIN_SIDE_PX


def check_size(origin: object, width_px: int, height_px: int) -> None:
    if min(width_px, height_px) < MIN_SIDE_PX or max(width_px, height_px) > MAX_SIDE_PX:
        raise PedcueError(
            f"{origin}: the picture is {width_px}x{height_px}; "
            f"each side must be from {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels"
        )
