import numpy as np
import pytest

from pedcue.world.filters.association import GreedyAssignment


def solved(costs, allowed=True):
    costs = np.array(costs, float)
    assignment = GreedyAssignment(*costs.shape)
    for row, column in np.argwhere(np.broadcast_to(allowed, costs.shape))[::-1]:
        assignment.allow(row, column, costs[row, column])
    return assignment.solve()


@pytest.mark.parametrize("seed", range(20))
def test_the_cheapest_free_pair_is_always_taken_and_ties_go_by_index(seed):
    rng = np.random.default_rng(seed)
    costs = rng.integers(-3, 4, rng.integers(0, 8, 2))
    allowed = rng.random(costs.shape) < 0.6
    left, expected = np.where(allowed, costs, np.inf), [None] * len(costs)
    while np.isfinite(left).any():
        row, column = np.unravel_index(left.argmin(), left.shape)
        expected[row], left[row], left[:, column] = column, np.inf, np.inf
    assert solved(costs, allowed) == expected


def test_a_cost_that_is_not_a_number_comes_last():
    assert solved([[np.nan], [1e300]]) == [None, 0]
    assert solved([[np.nan]]) == [0]


def test_pairs_that_do_not_fit_are_refused():
    assignment = GreedyAssignment(1, 1)
    for row, column in [(1, 0), (0, 1), (-1, 0)]:
        with pytest.raises(IndexError, match="no such pair"):
            assignment.allow(row, column, 0.0)
    assignment.allow(0, 0, 0.0)
    with pytest.raises(IndexError, match="twice"):
        assignment.allow(0, 0, 0.0)
    with pytest.raises(ValueError, match="negative"):
        GreedyAssignment(-1, -1)
