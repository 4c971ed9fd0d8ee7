"""What is measured of a sample of play, against answers that are known."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from rlrun.diagnosis.behaviour import behaviour_of
from rlrun.diagnosis.recall import FIRST, recall_in
from rlrun.diagnosis.sample import Sample
from rlrun.envs.base import Step
from rlrun.envs.spaces import Spaces
from rlrun.training.building.compose import compose
from rlrun.training.floor import measure_floor
from rlrun.training.stop import StopRequest

CHOICE = Spaces.of(Box(-9, 9, (1,)), Discrete(2))


def played(spaces, *episodes, terminated=True):
    """Each episode is its observations, its actions and its rewards. They are played side by side."""
    sample, lengths = Sample(spaces.layout), np.array([len(each[2]) for each in episodes])
    sample.begin(lengths > 0)
    for t in range(lengths.max()):
        obs, actions, rewards = (
            np.array([each[i][min(t, len(each[i]) - 1)] for each in episodes]) for i in range(3)
        )
        obs, ended = np.float32(obs).reshape(len(episodes), -1), lengths == t + 1
        flags = ended & terminated, ended & (not terminated), ended, lengths > t
        sample.add(obs, actions, Step(obs, np.float64(rewards), *flags))
    return behaviour_of(sample, [sum(each[2]) for each in episodes], spaces)


def test_the_figures_of_two_episodes_worked_by_hand():
    seen = played(CHOICE, ([1, 2, 3], [0, 1, 0], [-1, -1, -6]), ([-4], [1], [-2]))
    assert (seen.returns, seen.steps, seen.length, seen.terminated) == ([-8, -2], 4, 2, 1)
    assert (seen.lowest_reward, seen.highest_reward, seen.step_reward, seen.end_reward) == (-6, -1, -1, -4)
    assert (seen.obs_changes, seen.obs_size, seen.only_action) == (True, 4, None)
    assert seen.obs_spread == pytest.approx(np.std([1, 2, 3, -4]))


def test_a_time_limit_is_no_end_of_the_task():
    seen = played(CHOICE, ([1, 1], [1, 1], [-1, -3]), terminated=False)
    assert (seen.terminated, seen.end_reward, seen.step_reward) == (0, None, -2)
    assert (seen.obs_changes, seen.only_action) == (False, [1])


def test_only_a_number_that_keeps_to_one_bound_is_stuck():
    spaces, rewards = Spaces.of(CHOICE.obs, Box(15, 30, (3,))), [0.0] * 40
    actions = [np.float32([30, 15 + 15 * (t % 2), 20]) for t in range(40)]
    assert played(spaces, (range(40), actions, rewards)).at_bound == pytest.approx(1 / 3)


def test_the_delay_is_the_wait_for_a_rare_reward_or_how_long_a_dense_one_lingers():
    assert played(CHOICE, *[([0], [0], [0] * 29 + [1])] * 3).delay == 30
    assert (
        played(CHOICE, ([0], [0], [0] * 29 + [1]), *[([0], [0], [0] * 30)] * 2, terminated=False).delay
        is None
    )
    noise = np.random.default_rng(0).normal(size=(4, 2000))
    lingering = [np.convolve(each, np.exp(-np.arange(100) / 10))[:2000] for each in noise]
    assert played(CHOICE, *[([0], [0], each) for each in noise]).delay == 1
    assert played(CHOICE, *[([0], [0], each) for each in lingering]).delay == pytest.approx(10, abs=2)


HIDDEN = "env.wrappers=[{_target_:rlrun.HideEntries,entries:[1,3]}]"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (f"env=cartpole {HIDDEN}", (False, 1)),
        (f"env=cartpole {HIDDEN} env.frame_stack=2", None),
        ("env=cartpole", None),
        ("env=cue", (True, FIRST)),
        ("env=pendulum", None),
        ("env=flappybird", None),
        ("env=gym env.id=tests.toys:Match-v0", None),
    ],
)
def test_the_past_helps_only_where_the_observation_hides_something(words, expected):
    config = compose(["agent=random", *words.split()])
    recall = recall_in(measure_floor(config, 2500, StopRequest())[1], config.spaces)
    assert (recall and (recall.of_reward, recall.lag)) == expected
