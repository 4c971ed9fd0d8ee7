import numpy as np
import pytest

from rlrun.envs.builtin.rps import Opponents, RPSSpec
from rlrun.games.rps import points

MIXES = Opponents([0.1, 0.3, 0.6], [0.3, 0.3, 0.4], 0.0)


def simulate(opponents, move):
    envs = RPSSpec(num_envs=1, options=opponents).filled_in().make(100, "train")
    envs.reset(range(100))
    for _ in range(1000):
        step = envs.step(np.full(100, move), np.ones(100, np.bool_))
    assert step.truncated.all() and not step.terminated.any()
    figures = [envs.metrics(i) for i in range(100)]
    return {name: np.mean([each[name] for each in figures]) for name in figures[0]}, step.obs


@pytest.mark.parametrize(
    ("moves", "won"),
    [((1, 1, 1), [0, 0, 0]), ((0, 1, 2), [1, 1, 1]), ((0, 2, 0), [1, 0, 1]), ((0, 1, 0), [0, 1, 0])],
)
def test_points_by_hand(moves, won):
    assert points(np.array(moves)).tolist() == won


@pytest.mark.slow
@pytest.mark.parametrize(
    ("move", "name", "mixed"), [(0, "rock", 0.76), (1, "paper", 0.37), (2, "scissors", 0.51)]
)
def test_simulation_matches_the_exact_points(move, name, mixed):
    assert simulate(Opponents("uniform", "uniform", 0.0), move)[0]["points"] == pytest.approx(5 / 9, abs=0.01)
    figures, obs = simulate(MIXES, move)
    assert (figures["points"], figures[name]) == pytest.approx((mixed, 1), abs=0.01)
    assert obs.mean(axis=0) == pytest.approx([*MIXES.first * 2, *MIXES.second * 2], abs=0.05)


def test_a_follower_feeds_its_master():
    figures = simulate(Opponents("uniform", "follower", 0.5), 0)[0]
    shares = figures["first_points"], figures["second_points"], figures["points"]
    assert shares == pytest.approx((7 / 9, 4 / 9, 11 / 18), abs=0.01)


def test_the_window_is_full_from_the_start_and_a_frozen_policy_sees_the_other_two():
    envs, seen = (
        RPSSpec(num_envs=1, options=Opponents([0, 1, 0], "some run", 0.0)).filled_in().make(1, "train"),
        [],
    )
    envs.seat("env.options.second", lambda obs: seen.append(obs) or np.array([2]))
    assert envs.reset([0]).reshape(4, 3).sum(axis=1) == pytest.approx([1] * 4)
    for _ in range(11):
        step = envs.step(np.array([0]), np.ones(1, np.bool_))
    assert step.obs[0, 9:].tolist() == [0, 0, 1]
    assert seen[-1][0, 3:].tolist() == [1, 0, 0, 0, 1, 0, 0, 1, 0]
