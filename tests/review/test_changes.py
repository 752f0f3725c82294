"""`--against` names what has really become of each warning."""

import pytest

from pedcue.review.changes import changes
from pedcue.review.incidents import IncidentFinder
from support import rig
from support.drives import scripted


def incidents(*warnings):
    finder = IncidentFinder("0badcafe")
    for report in scripted([(*each, 2.0) for each in warnings], 200):
        finder.add(report, "a.mcap")
    finder.finish(cut_off=False)
    return finder.found


@pytest.mark.parametrize(
    ("before", "after", "told"),
    [
        ([(5, 7, 1), (11, 13, 2)], [(5, 7, 1), (12, 13, 2)], [("splits", None), ("moves", 1)]),
        ([(5, 7, 1), (12, 13, 2)], [(5, 9, 1), (12, 15, 2)], [("merges", None)]),
        ([(5, 7, 1), (12, 13, 1)], [(5, 13, 1)], [("merges", None)]),
        ([(5, 13, 1)], [(5, 7, 1), (12, 13, 1)], [("splits", None)]),
        ([(5, 7, 1), (10, 13, 2)], [(10, 13, 2)], [("vanishes", None)]),
        ([(5, 7, 1)], [(5, 7, 1), (10, 13, 2)], [("appears", None)]),
        ([(5, 7, 1)], [(10, 13, 2)], [("vanishes", None), ("appears", None)]),
        ([(5, 6, 1)], [(7, 8, 1)], [("moves", 2)]),
        ([(5, 7, 1)], [(4, 7, 9)], [("moves", -1)]),
        ([(5, 150, 1), (20, 30, 2)], [(5, 150, 1), (20, 30, 2)], []),
    ],
)
def test_a_warning_moves_splits_merges_appears_or_vanishes(before, after, told):
    found = changes(incidents(*before), incidents(*after))
    assert [(each.what, each.moved_s) for each in found] == told


def test_a_look_does_not_count_for_the_later_minutes_of_a_long_warning():
    def people(t_s):
        return [rig.person(1, "warning", ttc_s=2.0, looking=float(t_s < 2))]

    finder = IncidentFinder("0badcafe")
    for report in scripted([(0, 200, 1, 2.0)], 150, pedestrians=people):
        finder.add(report, "a.mcap")
    finder.finish(cut_off=False)
    assert [each.looked for each in finder.found] == ["yes", "no", "no"]
