"""How the incidents of one drive differ between two replays of it."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pedcue.outputs.clip import AFTER_S, LONGEST_S
from pedcue.review.incidents import Incident, Warned

_MOVED_S = 0.1
# Warnings are paired first if they are of one person at one time. Other settings may give that
# person another id, or end the one warning before the other begins.
_PAIRINGS = ((True, 0.0), (False, 0.0), (True, AFTER_S))

What = Literal["appears", "vanishes", "splits", "merges", "moves"]


class Change(NamedTuple):
    what: What
    incident: Incident
    """As it is under the other settings, or under the drive's own if a warning vanishes."""
    moved_s: float | None = None


class _Warning(NamedTuple):
    start_s: float
    end_s: float
    person: int
    incident: int


def changes(before: list[Incident], after: list[Incident]) -> list[Change]:
    """Compares each person's warnings, since an incident is only a group of nearby warnings."""
    old, new = _warnings(before), _warnings(after)
    pairs: list[tuple[_Warning, _Warning]] = []
    for same_person, slack_s in _PAIRINGS:
        found = list(_pairs(old, new, same_person, slack_s))
        paired_old, paired_new = ({pair[side] for pair in found} for side in (0, 1))
        old, new = [w for w in old if w not in paired_old], [w for w in new if w not in paired_new]
        pairs += found

    found_changes: dict[tuple[What, int], Change] = {}

    def note(what: What, warning: _Warning, moved_s: float | None = None) -> None:
        incident = (before if what == "vanishes" else after)[warning.incident]
        found_changes.setdefault((what, warning.incident), Change(what, incident, moved_s))

    for warning in old:
        note("vanishes", warning)
    for warning in new:
        note("appears", warning)
    became: dict[int, int] = {}
    came_from: dict[int, int] = {}
    compared_old, compared_new = set(), set()
    for was, now in sorted(pairs):
        if became.setdefault(was.incident, now.incident) != now.incident:
            note("splits", now)
        if came_from.setdefault(now.incident, was.incident) != was.incident:
            note("merges", now)
        moved_s = round(now.start_s - was.start_s, 3)
        if was not in compared_old and now not in compared_new and abs(moved_s) >= _MOVED_S:
            note("moves", now, moved_s)
        compared_old.add(was)
        compared_new.add(now)
    return list(found_changes.values())


def _warnings(incidents: list[Incident]) -> list[_Warning]:
    def of(index: int, each: Warned) -> _Warning:
        return _Warning(each.start_s, each.end_s, each.person, index)

    return sorted(of(index, each) for index, it in enumerate(incidents) for each in it.warned)


def _pairs(
    old: list[_Warning], new: list[_Warning], same_person: bool, slack_s: float
) -> Iterator[tuple[_Warning, _Warning]]:
    for was in old:
        first, last = (
            bisect_left(new, t_s, key=lambda each: each.start_s)
            for t_s in (was.start_s - slack_s - LONGEST_S, was.end_s + slack_s + 1e-6)
        )
        for now in new[first:last]:
            if now.end_s + slack_s >= was.start_s and (now.person == was.person or not same_person):
                yield was, now
