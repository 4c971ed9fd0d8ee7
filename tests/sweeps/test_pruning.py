import pytest

from rlrun.sweeps.pruning import best_by, is_hopeless, pruning_thresholds


def flat(merit):
    return [[0.1, merit]]


def test_a_curve_counts_by_its_best_so_far():
    curve = [[0.2, 1], [0.408, 7], [0.6, 2], [0.8, 9]]
    assert [best_by(curve, share) for share in (0.2, 0.4, 0.6, 0.8)] == [1, 7, 7, 9]


@pytest.mark.parametrize(("quantile", "early", "late"), [(0.5, 2, 6), (0, 1, 2), (0.75, 4, 8)])
def test_the_bar_is_a_quantile_of_the_finished_settings(quantile, early, late):
    finished = [[[0.5, 1], [0.9, 10]], flat(2), flat(6)]
    assert pruning_thresholds(finished, [], 0.85, quantile) == [[0.85, early], [0.9, late], [0.95, late]]


def test_from_half_way_a_job_must_be_above_a_ceiling_that_others_have_reached():
    tied = [[[0.1, 0], [0.3, 500]]] * 3
    bar = pruning_thresholds(tied, tied, 0.2, 0.5)
    at_the_ceiling, above = flat(500), flat(500.01)
    assert [is_hopeless(at_the_ceiling, share, bar) for share in (0.4, 0.5)] == [False, True]
    assert not is_hopeless(above, 0.9, bar)


def test_a_tie_at_the_floor_is_no_ceiling():
    tied = [[[0.1, -200], [1, -200]]] * 3
    assert not is_hopeless(flat(-200), 0.9, pruning_thresholds(tied, tied, 0.2, 0.5))


def test_there_is_no_bar_before_the_first_evaluation():
    assert pruning_thresholds([[[0.95, 3]]], [], 0.5, 0.5) == [[0.95, 3]]


@pytest.mark.parametrize(
    ("curve", "share", "hopeless"),
    [
        (flat(0), 0.4, False),  # the grace period
        (flat(4.9), 0.5, True),
        (flat(5), 0.5, False),  # a tie
        ([[0.2, 6], [0.6, -50]], 0.6, False),  # a swing
        (flat(6), 0.8, True),  # the bar has risen
        (flat(0), 1.0, False),  # nothing is left to save
        ([], 0.6, False),
    ],
)
def test_verdicts(curve, share, hopeless):
    assert is_hopeless(curve, share, [[0.5, 5], [0.8, 7]]) == hopeless
