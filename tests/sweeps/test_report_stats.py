"""The report's statistics, against cases worked by hand."""

import itertools

import numpy as np
import pytest

from rlrun.reports import stats
from rlrun.reports.scales import Scale


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([7], 7),
        ([1, 2, 9], 4),  # a quarter of three rounds down to none
        ([100, 2, 4, -50], 3),
        ([0, 1, 2, 6, 1000], 3),
        ([-99, 0, 1, 2, 3, 10, 50, 99], 4),
    ],
)
def test_iqm(values, expected):
    assert stats.iqm(values) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([3], None),
        ([5, 5, 5], (5, 5)),
        ([0, 10], (0, 10)),  # each end is a quarter of all resamples
        # Of 5 draws, 3 or more are the 9 with chance 5.8%, and 4 or more with 0.7%. So the 97.5% point
        # has three, whose middle is 0, 9, 9. The plain mean would give 5.4.
        ([0, 0, 0, 0, 9], (0, 6)),
        # Of 8 draws, 3 or more are the 4 with chance 6.7%, and 4 or more with 1.1%.
        # Three leave 0, 0, 0, 4 in the middle.
        ([0, 0, 0, 0, 0, 0, 0, 4], (0, 1)),
    ],
)
def test_interval(values, expected):
    assert stats.interval(values) == (expected and pytest.approx(expected))


def test_interval_is_95_percent_and_repeats_in_any_order():
    values = np.linspace(0, 1, 400)
    low, high = stats.interval(values)
    # Uniform values clipped to their quartiles have variance 1/24, so the IQM's is (1/24) / 0.5² / n.
    assert high - low == pytest.approx(2 * 1.96 * (1 / 6 / 400) ** 0.5, rel=0.06)
    assert stats.interval(values[::-1]) == (low, high)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([3, 4], [1, 2], 1),
        ([1, 4, 6], [2, 5], 3 / 6),
        ([1, 2, 3], [2, 2], (0 + 0.5 + 0.5 + 1 + 1) / 6),
        ([2, 3], [1, 2], 3.5 / 4),
        ([1], [1], 0.5),
    ],
)
def test_chance_above(first, second, expected):
    assert stats.chance_above(first, second) == pytest.approx(expected)
    assert stats.chance_above(second, first) == pytest.approx(1 - expected)


def test_a_clear_lead_follows_the_table_of_critical_values():
    # For 5 against 5 at 5%, two-sided, at most 2 of the 25 pairs may go the other way.
    rival = [1, 2, 3, 4, 5]
    assert stats.clearly_above([3.5, 6, 7, 8, 9], rival)
    assert not stats.clearly_above([2.5, 6, 7, 8, 9], rival)
    assert not stats.clearly_above(rival, [6, 7, 8, 9, 10])
    assert not stats.clearly_above([6, 7, 8, 9], rival)
    assert not stats.clearly_above([1] * 5, [1] * 5)


def test_band_lines_up_curves_where_all_have_values():
    band = stats.band([[(0, 0), (10, 10), (20, 20)], [(5, 1), (15, 3)]])
    assert band.steps.tolist() == [5, 10, 15]
    assert band.middle.tolist() == [3, 6, 9]
    assert np.array(band.bounds).tolist() == [[1, 2, 3], [5, 10, 15]]
    assert stats.band([[(1, 1)], [(2, 1)]]) is None
    assert stats.band([[(1, 1)]]).bounds is None


def test_importance_is_the_share_of_variance_in_a_sum():
    grid = list(itertools.product([1e-4, 1e-2], ["relu", None], [1, 2], range(10)))
    a, b, c, _ = map(list, zip(*grid, strict=True))
    scores = [3 * (lr == 1e-2) + (name is None) for lr, name, _, _ in grid]
    found = stats.importance({"c": c, "b": b, "a": a}, scores)
    assert list(found.shares) == ["a", "b", "c"]
    assert found.shares == pytest.approx({"a": 9 / 10, "b": 1 / 10, "c": 0}, abs=0.02)
    assert found.explained == pytest.approx(1)


def test_importance_admits_to_noise():
    a, b, scores = np.random.default_rng(0).random((3, 80)).tolist()
    assert stats.importance({"a": a, "b": b}, scores).explained < 0.1


def test_normalised_scores():
    assert Scale(-10, 30, "runs").normalised([-10, 0, 30]).tolist() == [0, 0.25, 1]
    assert Scale(30, -10, "runs").normalised([30, 0]).tolist() == [0, 0.75]  # where less is better
    assert Scale(7, 7, "runs").normalised([7, 7]).tolist() == [1, 1]


def test_the_pooled_iqm_is_of_all_runs_and_not_a_mean_of_iqms():
    assert stats.pooled_iqm([[0, 0, 0, 1], [2, 5, 9, 9]]).value == (0 + 1 + 2 + 5) / 4


def test_a_stratified_interval_keeps_each_environments_share():
    # Drawn from all six together, the interval would be about 0 to 1.
    assert stats.pooled_iqm([[0, 0, 0], [1, 1, 1]]) == (0.5, 0.5, 0.5)
    # Two draws from 0, 4 and two 10s: the middle two are 0, 10 a quarter of the time, and otherwise 4, 10.
    assert stats.pooled_iqm([[0, 4], [10, 10]]) == (7, 5, 7)
    assert stats.pooled_iqm([[0, 4], [10]])[1:] == (None, None)


def test_a_profile_counts_runs_strictly_above_and_each_environment_alike():
    found = stats.profile([[0, 1], [0.5, 0.5, 0.5, 0.5]], np.array([0, 0.5, 1]))
    assert [part.tolist() for part in found] == [[0.75, 0.25, 0], [0.5, 0, 0], [1, 0.5, 0]]


def test_the_probability_of_improvement_is_a_mean_over_environments():
    # On the first it always wins. On the second, 0 never does and 2 ties: 0, 1/4 or 1/2, by the draw.
    assert stats.improvement([[5, 6], [0, 2]], [[1, 2, 3], [2, 2]]) == (0.625, 0.5, 0.75)
