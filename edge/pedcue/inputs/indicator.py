"""The direction indicator: two lamps as readings, and the side that they steadily stand for."""

import math

from pedcue.inputs.readings import Dropped, Item, Reading, Signal
from pedcue.records import Side

LAMPS: dict[Side, Signal] = {"left": "indicator_left", "right": "indicator_right"}

# A lamp blinks once or twice a second, so it is never dark for this long.
_HOLD_S = 1.0
_WORDS = {
    **dict.fromkeys(("left", "l"), (True, False)),
    **dict.fromkeys(("right", "r"), (False, True)),
    **dict.fromkeys(("hazard", "hazards", "both", "h"), (True, True)),
    **dict.fromkeys(("none", "off", "no", "false", "0", "n", ""), (False, False)),
}


def lamp_readings(left: bool, right: bool, sender: str = "") -> list[Item]:
    return [
        Reading(LAMPS["left"], float(left), sender),
        Reading(LAMPS["right"], float(right), sender),
    ]


def read_word(word: str) -> list[Item]:
    """Reads left, right, hazard or none. Makers disagree on numbers, so 1 and 2 are refused."""
    if lit := _WORDS.get(word.strip().lower()):
        return lamp_readings(*lit)
    return [Dropped(f"indicator must be left, right, hazard or none, not {word[:20]!a}")]


class HeldIndicator:
    """Bridges the dark half of each blink. Both lamps at once are hazard lights, and no side."""

    def __init__(self) -> None:
        self._last: tuple[float, Side | None] = -math.inf, None
        self._hazard_s = -math.inf

    def note(self, t_s: float, lit: list[Side]) -> None:
        if len(lit) == len(LAMPS):
            self._hazard_s = t_s
        elif lit:
            self._last = t_s, lit[0]

    def side(self, t_s: float, lit: list[Side]) -> Side | None:
        last_s, last = self._last
        # One lamp of a pair may be reported a moment before the other.
        if len(lit) == len(LAMPS) or t_s - self._hazard_s < _HOLD_S:
            return None
        if lit:
            return lit[0]
        # When hazard lights end, one lamp may go dark after the other. That is not a turn signal.
        is_held = t_s - last_s < _HOLD_S and last_s - self._hazard_s >= _HOLD_S
        return last if is_held else None
