"""A table with a row for each person, in which one word corrects the labels of all their crops."""

import logging
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.geometry.angles import VIEWS, view_index, wrap_deg
from pedcue.storage.tables import Row, read_rows
from pedcue_trainer.data.samples import Guess, Label, view_label

log = logging.getLogger(__name__)

_WORDS = (*VIEWS, "opposite", "none")


class Corrections:
    def __init__(self, path: Path, part: str) -> None:
        self._part = part
        self._words: dict[str, tuple[str, Row]] = {}
        rows = read_rows(path)
        for row in rows:
            if {"person", part} <= set(heading := [cell.casefold() for cell in row.cells]):
                break
        else:
            raise PedcueError(f"{path}: no header row with the columns `person` and `{part}`")
        for row in rows:
            cells = dict(zip(heading, map(str.casefold, row.cells), strict=False))
            # `none` under body says that this is no person, so the head is left out too.
            word = "none" if cells.get("body") == "none" else cells.get(part, "")
            if word and word not in _WORDS:
                raise row.refuse(f"{part} must be empty or one of {', '.join(_WORDS)}: {word!r}")
            if word and self._words.setdefault(cells["person"], (word, row))[0] != word:
                raise row.refuse("this person is corrected in another way further up")

    def check(self, people: set[str]) -> None:
        """Refuses a correction of someone who is not among the manifest's `people`."""
        for person, (word, row) in self._words.items():
            if person in people:
                continue
            unknown = row.refuse(f"the manifest has no person {person!r}")
            if word != "none":
                raise unknown
            if self._part == "body":  # not everyone's head is read
                log.warning("%s", unknown)

    def apply(self, person: str | None, labels: dict[str, Label]) -> dict[str, Label]:
        """The corrected labels. An angle that already lies in the corrected view is kept."""
        word, _ = self._words.get((person or "").casefold(), ("", None))
        if word == "none":
            return {}
        if not word or not isinstance(yaw := labels.get("yaw"), tuple):
            return labels
        if word == "opposite":
            yaw = tuple(Guess(float(wrap_deg(g.value + 180)), *g[1:]) for g in yaw)
        elif len(yaw) > 1 or VIEWS[int(view_index(yaw[0].value))] != word:
            yaw = view_label(word)
        return labels | {"yaw": yaw}
