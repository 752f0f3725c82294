"""Changes of cue as events."""

from typing import Literal

from pedcue.messages import CueChange, Pedestrian


class CueEvents:
    """Compares each message's cues with those of the message before it."""

    def __init__(self) -> None:
        self._cued: dict[int, Pedestrian] = {}

    def changes(self, people: list[Pedestrian]) -> list[CueChange]:
        before, listed = self._cued, {person.id for person in people}
        self._cued = {person.id: person for person in people if person.cue != "none"}
        changes = [
            CueChange("end", id, "none", old.cue, "cleared" if id in listed else "lost", old.zone)
            for id, old in before.items()
            if id not in self._cued
        ]
        for id, person in self._cued.items():
            previous = before[id].cue if id in before else "none"
            if person.cue != previous:
                event: Literal["begin", "change"] = "change" if id in before else "begin"
                changes.append(CueChange(event, id, person.cue, previous, zone=person.zone))
        return changes

    def fault(self) -> list[CueChange]:
        before, self._cued = self._cued, {}
        return [
            CueChange("end", id, "unknown", old.cue, "fault", old.zone)
            for id, old in before.items()
        ]
