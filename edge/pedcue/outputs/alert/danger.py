"""From a frame's message to what it means to the driver."""

from pedcue.messages import FrameMessage, Pedestrian, Zone
from pedcue.outputs.alert.signs import Danger, Lamp

# Someone this near the centre line lights both sides.
_AHEAD_M = 0.5


def danger_in(message: FrameMessage, made_s: float) -> Danger:
    def lamp(name: Zone) -> Lamp:
        cues = {person.cue for person in message.pedestrians if name in _lamps_of(person)}
        return "flashing" if "warning" in cues else "steady" if "caution" in cues else "off"

    # The reasons count too: `watch` has no lamp, so a half-blind unit would look like a clear road.
    blind = message.is_blind
    return Danger(
        until_s=made_s + message.valid_ms / 1000,
        blind=blind,
        left=lamp("left"),
        right=lamp("right"),
        warned_ids=tuple(person.id for person in message.pedestrians if person.cue == "warning"),
        close=lamp("close"),
        behind=lamp("behind"),
        partly_blind=not blind and "zone_unseen" in message.reasons,
    )


def _lamps_of(person: Pedestrian) -> set[str]:
    """The lamp of the person's zone. Someone in front also lights the side that they are on."""
    if person.zone not in ("ahead", "close"):
        return {person.zone}
    y_m = person.y_m or 0.0
    sides = {"left": y_m > -_AHEAD_M, "right": y_m < _AHEAD_M}
    return {person.zone, *(side for side, is_on_it in sides.items() if is_on_it)}
