"""A tabular agent reads one of many states as its number, and learns as it would from one-hot vectors."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete

import rlrun
from rlrun.errors import UserError
from rlrun.training.building.compose import compose
from tests.agents.rig import assert_resumes_exactly, play, start


class Ladder(gymnasium.Env):
    """Five steps up the last rungs of a long ladder, whose numbers start below zero. Going up pays."""

    def __init__(self, states=2000):
        self.observation_space, self.action_space = Discrete(states, start=-7), Discrete(2)
        self.top = states - 8

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.rung, self.steps = self.top - 5, 0
        return self.rung, {"action_mask": np.ones(2, np.int8)}

    def step(self, action):
        self.rung, self.steps = self.rung + int(action), self.steps + 1
        return self.rung, float(action), self.steps == 5, False, {"action_mask": np.ones(2, np.int8)}


LADDER = f"env=gym env.factory={__name__}:Ladder train.steps=2000 eval.episodes=2 tracking.video_frames=0"


def configured(words):
    return compose(f"{LADDER} {words}".split())


@pytest.mark.parametrize("words", ["agent=q_learning", "agent=sarsa explore=count"])
def test_the_table_is_the_same_either_way(words):
    short, long = configured(words), configured(f"{words} env.read_as=auto")
    assert (short.spaces.obs.shape, long.spaces.obs.shape) == ((1,), (2000,))
    ours, theirs = (play(start(config), 400).agent.policy.q for config in (short, long))
    assert ours[-6:].any() and not ours[:-6].any()
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("words", ["agent=dqn", "agent=q_learning env.options.states=1000"])
def test_networks_and_small_tables_keep_one_hot_vectors(words):
    assert configured(words).spaces.obs.shape[0] >= 1000


@pytest.mark.parametrize("words", ["agent=dqn", "agent=q_learning env.options.states=1000001"])
def test_a_network_or_too_large_a_table_is_refused_the_number(words):
    with pytest.raises(
        UserError, match="read_as=state needs a Discrete observation, and an agent with a table"
    ):
        configured(f"{words} env.read_as=state")


@pytest.mark.slow
def test_it_resumes_exactly(tmp_path):
    assert_resumes_exactly(configured("agent=q_learning"), tmp_path, stop_at=96, end=200)


@pytest.mark.slow
def test_a_million_states_are_learned_stored_and_played(tmp_path):
    words = f"{LADDER} agent=q_learning env.options.states=1000000 output_dir={tmp_path}".split()
    result = rlrun.train([*words, "tracking.trajectories=true"])
    policy = rlrun.load_policy(result["run_dir"])
    assert (
        result["eval"]["return_mean"]
        == rlrun.evaluate(result["run_dir"], allow_import=True)["return_mean"]
        == 5
    )
    assert policy(999_987, mask=True) == 1 and policy(np.array([999_987, 999_990]), mask=True).tolist() == [
        1,
        1,
    ]
    with pytest.raises(ValueError, match="not in its space"):
        policy(999_993, mask=True)
    assert np.load(f"{result['run_dir']}/trajectories.npz")["obs"].min() == 999_987
    assert (
        rlrun.train([*words, "train.steps=8", f"train.init_from={result['run_dir']}"])["eval"]["return_mean"]
        == 5
    )
