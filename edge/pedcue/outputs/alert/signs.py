"""What the driver is shown and played. It reads no clock and touches no pin."""

from collections import deque
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

Lamp = Literal["off", "steady", "flashing"]
LAMP_STATES: tuple[Lamp, ...] = get_args(Lamp)

PRESSED, HELD = b"p", b"h"
"""What the pins' process says of the button."""

_SOUND_S = 0.6
_REMEMBERED_PEOPLE = 1000


class Danger(Struct, frozen=True):
    """What one frame means to the driver."""

    until_s: float
    blind: bool = True
    left: Lamp = "off"
    right: Lamp = "off"
    warned_ids: tuple[int, ...] = ()
    close: Lamp = "off"
    behind: Lamp = "off"
    partly_blind: bool = False
    """One camera has failed, and the path is still watched."""
    tried: str | None = None
    """The one lamp, or the buzzer, that a technician has turned on."""


class Signs(NamedTuple):
    blind: bool
    left: Lamp
    right: Lamp
    sound: bool
    muted: bool
    close: Lamp = "off"
    behind: Lamp = "off"
    partly_blind: bool = False
    tried: str | None = None


class DriverAlert:
    def __init__(self) -> None:
        self._danger = Danger(until_s=0.0)
        self._sounded: deque[int] = deque(maxlen=_REMEMBERED_PEOPLE)
        self._sound_until_s = self._mute_until_s = 0.0

    def update(self, danger: Danger, now_s: float) -> None:
        self._danger = danger
        # Whoever is still in danger when the mute ends gets their sound then.
        if self._mute_until_s <= now_s < danger.until_s:
            for person_id in set(danger.warned_ids).difference(self._sounded):
                self._sounded.append(person_id)
                self._sound_until_s = now_s + _SOUND_S

    def mute(self, until_s: float) -> None:
        self._mute_until_s, self._sound_until_s = until_s, 0.0

    def signs(self, now_s: float) -> Signs:
        danger = self._danger if now_s < self._danger.until_s else Danger(until_s=now_s)
        sound, muted = now_s < self._sound_until_s, now_s < self._mute_until_s
        return Signs(
            danger.blind,
            danger.left,
            danger.right,
            sound,
            muted,
            danger.close,
            danger.behind,
            danger.partly_blind,
            danger.tried,
        )
