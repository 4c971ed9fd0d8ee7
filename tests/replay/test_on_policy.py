"""Rollouts and whole episodes."""

import numpy as np
import pytest

from rlrun.replay.episodes import Episodes, discounted_returns
from rlrun.replay.rollout import advantages
from rlrun.replay.uniform import Column


@pytest.mark.parametrize("lam", [0, 0.7, 1])
def test_gae_is_the_weighted_sum_of_td_errors_up_to_the_next_end(lam):
    rng = np.random.default_rng(0)
    rewards, values, last_values = rng.normal(size=(3, 12, 5)).astype(np.float32)
    ended = rng.random((12, 5)) < 0.2
    stops = ended | (np.arange(12) == 11)[:, None]
    errors = rewards + 0.9 * np.where(stops, last_values, np.roll(values, -1, axis=0)) - values
    expected = np.zeros((12, 5))
    for t, env in np.ndindex(12, 5):
        count = stops[t:, env].argmax() + 1
        expected[t, env] = errors[t : t + count, env] @ (0.9 * lam) ** np.arange(count)
    np.testing.assert_allclose(advantages(rewards, values, ended, last_values, 0.9, lam), expected, atol=1e-5)


def test_returns_by_hand():
    assert discounted_returns(np.float32([1, 2, 4]), 0.5, 0.0).tolist() == [3, 4, 4]
    assert discounted_returns(np.float32([1, 2, 4]), 0.5, 8.0).tolist() == [4, 6, 8]


def test_a_million_returns_come_at_once():
    returns = discounted_returns(np.ones(10**6, np.float32), 0.9, 0.0)  # hours, if the time were quadratic
    assert returns[[0, -2, -1]] == pytest.approx([10, 1.9, 1])


def test_episodes_of_any_length_stay_apart_and_skip_invalid_rows():
    episodes = Episodes(2, Column((1,)), Column((), np.int64))
    for t in range(300):
        episodes.add(np.float32([[t], [-t]]), np.array([0, 1]), np.ones(2), np.array([True, t != 2]))
        if t in (1, 4):
            episodes.finish(1, 1.0, 0.0)
    episodes.finish(0, 1.0, 0.0)
    assert episodes.finished_steps == 304
    obs, actions, returns = episodes.drain()
    assert obs[:, 0].tolist() == [0, -1, -3, -4, *range(300)]
    assert actions.tolist() == [1] * 4 + [0] * 300
    assert returns.tolist() == [2, 1, 2, 1, *range(300, 0, -1)]
    assert (episodes.finished_steps, episodes.lengths.tolist()) == (0, [0, 295])
