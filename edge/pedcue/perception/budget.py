"""How the cameras share the detection cycles, by what the vehicle is doing."""

from pedcue.messages import Motion
from pedcue.perception.cadence import FULL_PACE, Pace
from pedcue.records import FRONT, Side
from pedcue.settings import Settings
from pedcue.settings.cameras import face_of

_MOST = FULL_PACE
# At 30 frames a second these give 10, 7.5 and 5 cycles. They never hurry.
_MUCH, _SOME, _LEAST = (Pace(gap_s, gap_s) for gap_s in (0.11, 0.145, 0.21))
_TURNS_OFF_BELOW_MPS = 9.0  # UN R151 ends at 30 km/h
_TURNING_DPS = 2.0


class CycleBudget:
    def __init__(self, settings: Settings) -> None:
        self._faces = {
            name: face_of(camera, settings.vehicle) for name, camera in settings.all_cameras.items()
        }

    def paces(self, motion: Motion, *, reversing: bool) -> dict[str, Pace]:
        """For each camera."""
        if len(faces := self._faces.values()) == 1:
            return {FRONT: _MOST}
        plan = {"front": _MOST, "left": _LEAST, "right": _LEAST, "rear": _LEAST}
        if reversing and "rear" in faces:
            plan |= {"front": _LEAST, "rear": _MOST}
        elif (motion.speed_mps or 0) < _TURNS_OFF_BELOW_MPS:
            if (side := _turning_to(motion)) and side in faces:
                plan |= {"front": _MUCH, side: _MOST}
            else:
                plan |= {"left": _SOME, "right": _SOME}
        # A second camera that looks ahead is for the ground that the first cannot see, close by.
        return {
            name: _SOME if face == "front" and name != FRONT else plan[face]
            for name, face in self._faces.items()
        }


def _turning_to(motion: Motion) -> Side | None:
    rate_dps = motion.yaw_rate_dps or 0
    if abs(rate_dps) < _TURNING_DPS:
        return motion.indicator
    return "left" if rate_dps > 0 else "right"
