"""The compiled CartPole is Gymnasium's."""

import gymnasium
import numpy as np
import pytest

from rlrun.envs.builtin.cartpole import CartPoles
from rlrun.errors import RunError
from tests.envs.specs import spec_from


@pytest.mark.parametrize(("skill", "end"), [(0.0, "fell"), (1.0, "lasted")])
def test_it_takes_the_steps_that_gymnasium_does(skill, end):
    ours, theirs = CartPoles(1, 500), gymnasium.make("CartPole-v1")
    assert (ours.obs_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    obs, rng, ends = ours.reset([3]), np.random.default_rng(0), set()
    theirs.reset(seed=0)
    for _ in range(1500):
        theirs.unwrapped.state = ours.states[0].copy()
        action = int(obs[0] @ [0.1, 0.3, 3, 1] > 0) if rng.random() < skill else int(rng.integers(2))
        step = ours.step(np.array([action]), np.ones(1, bool))
        expected, reward, terminated, truncated, _ = theirs.step(action)
        assert ours.states[0] == pytest.approx(theirs.unwrapped.state, abs=1e-13)
        obs = step.obs
        assert obs[0] == pytest.approx(expected, abs=1e-7)
        assert (step.reward[0], step.terminated[0], step.ended[0]) == (
            reward,
            terminated,
            terminated or truncated,
        )
        if step.ended[0]:
            ends.add("fell" if terminated else "lasted")
            obs = ours.restart(step)
            theirs.reset()
    assert ends == {end}


@pytest.mark.parametrize("action", [-1, 2])
def test_it_refuses_the_actions_that_gymnasium_does(action):
    with pytest.raises(RunError, match="0 and 1"):
        CartPoles(2, 500).step(np.array([0, action]), np.ones(2, bool))


def test_episodes_start_evenly_within_gymnasiums_bounds():
    starts = CartPoles(4000, 500).reset(range(4000))
    assert np.abs(starts).max() <= 0.05
    assert starts.std(axis=0) == pytest.approx([0.1 / 12**0.5] * 4, rel=0.05)


@pytest.mark.parametrize(
    "settings", [{"compiled": False}, {"vectorised": False}, {"options": {"sutton_barto_reward": True}}]
)
def test_it_is_only_for_training_on_the_usual_task(settings):
    usual = spec_from("gym", id="CartPole-v1").filled_in()
    assert isinstance(usual.make(2, "train"), CartPoles)
    assert not isinstance(usual.make(2, "eval"), CartPoles)
    assert not isinstance(
        spec_from("gym", id="CartPole-v1", **settings).filled_in().make(2, "train"), CartPoles
    )
