"""Changes of cue as events."""

from typing import Literal

from pedcue.messages import Cue, CueChange, Pedestrian


class CueEvents:
    """Knows what cues the last message had."""

    def __init__(self) -> None:
        self._cues: dict[int, Cue] = {}

    def changes(self, people: list[Pedestrian]) -> list[CueChange]:
        before, listed = self._cues, {person.id for person in people}
        self._cues = {person.id: person.cue for person in people if person.cue != "none"}
        changes = [
            CueChange("end", id, "none", cue, "cleared" if id in listed else "lost")
            for id, cue in before.items()
            if id not in self._cues
        ]
        for id, cue in self._cues.items():
            if cue != before.get(id):
                event: Literal["begin", "change"] = "change" if id in before else "begin"
                changes.append(CueChange(event, id, cue, before.get(id, "none")))
        return changes

    def fault(self) -> list[CueChange]:
        before, self._cues = self._cues, {}
        return [CueChange("end", id, "unknown", cue, "fault") for id, cue in before.items()]
