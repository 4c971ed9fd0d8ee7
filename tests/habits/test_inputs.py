"""A loaded policy takes one observation, or a batch as Gymnasium's vector environments give it."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector.utils import concatenate, create_empty_array

from rlrun.envs.gym import making
from rlrun.training.building.compose import compose
from tests.agents.rig import shake, start
from tests.envs.deployed import loaded
from tests.habits.cases import LIBRARY


class Sampled(gymnasium.Env):
    """Its action is numbers, so that any misreading of an observation shows."""

    action_space = Box(-100, 100, (2,))

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(0)
        self.obs = self.observation_space.sample()
        return self.obs, {}

    def step(self, action):
        return self.obs, 0.0, True, False, {}


def policy_for(space, folder, *words):
    with making.given(lambda: Sampled(space)) as path:
        # Unscaled, since a policy that has not played takes every entry for a constant.
        usual = ["agent=ppo", "env=gym", "network=mlp", "auto_defaults=false"]
        loop = start(compose([*usual, f"env.factory={path}", *words], LIBRARY))
        shake(loop.agent.policy.actor, np.random.default_rng(0), 0.1)
        return loaded(loop, folder)


def as_vector_envs_give_it(space, each):
    return concatenate(space, each, create_empty_array(space, len(each)))


def random_space(rng, depth=0):
    """The sizes are few and small, so that a batch often has the shape of something else."""
    size, kind = int(rng.integers(1, 4)), rng.integers(5 if depth == 2 else 8)
    shape = tuple(rng.integers(1, 4, rng.integers(1, 3)).tolist())
    if kind > 4:
        parts = [random_space(rng, depth + 1) for _ in range(size)]
        return Dict(dict(zip("xyz", parts, strict=False))) if kind == 5 else Tuple(parts)
    return [
        Discrete(size + 1, start=int(rng.integers(-1, 2))),
        MultiDiscrete(rng.integers(2, 4, shape)),
        MultiBinary(shape),
        Box(-1, 1, shape),
        Box(0, 3, shape[1:], np.int64),
    ][kind]


NAMED = [Discrete(16), Tuple([Discrete(4), Discrete(4)]), Tuple([Box(0, 1, (2,))] * 2), MultiDiscrete([2, 2])]


@pytest.mark.slow
@pytest.mark.parametrize(
    "space", NAMED + [random_space(np.random.default_rng(seed)) for seed in range(40)], ids=str
)
def test_a_batch_is_its_rows_taken_one_at_a_time(space, tmp_path):
    policy = policy_for(space, tmp_path)
    space.seed(1)
    for count in {1, 2, 3, 4, gymnasium.spaces.flatdim(space)}:
        each = [space.sample() for _ in range(count)]
        singly = np.array([policy(obs) for obs in each])
        assert singly.shape == (count, 2)
        assert policy(as_vector_envs_give_it(space, each)) == pytest.approx(singly, abs=1e-5)
        flat = {gymnasium.spaces.flatten(space, obs).tobytes() for obs in each}
        assert len(np.unique(singly, axis=0)) == len(flat)  # each is told from the others


@pytest.mark.parametrize(
    ("space", "obs"),
    [
        (Discrete(4), 4),
        (Discrete(4), -1),
        (Discrete(4), 1.5),
        (Discrete(4), None),
        (Discrete(4), [0, 1, 2, 4]),
        (Discrete(4, start=1), 0),
        (MultiDiscrete([2, 3]), [2, 0]),
        (MultiBinary(2), [0, 2]),
        (Box(0, 1, (2,)), [0, np.nan]),
        (Box(0, 1, (2,)), [[0, 0], [None, 0]]),
        (Box(0, 1, (2,)), None),
        (Dict(a=Discrete(2), b=Box(0, 1, (1,))), {"a": 2, "b": [0]}),
        (Dict(a=Discrete(2), b=Box(0, 1, (1,))), {"a": 1, "b": None}),
        (Tuple([Discrete(2), Discrete(2)]), (np.array([0, 1]), np.array([0, 5]))),
    ],
    ids=str,
)
def test_what_is_not_in_the_space_is_an_error(space, obs, tmp_path):
    with pytest.raises(ValueError, match="This policy"):
        policy_for(space, tmp_path)(obs)


def test_a_boxs_bounds_are_not_enforced(tmp_path):
    policy = policy_for(Box(0, 1, (2,)), tmp_path)
    assert (policy([5, -5]) != policy([1, 0])).all()


def test_each_row_of_a_batch_has_its_own_stack_of_frames(tmp_path):
    space = Box(0, 1, (2,), seed=0)
    policy = policy_for(space, tmp_path, "env.frame_stack=3")
    steps = np.array([[space.sample() for _ in range(3)] for _ in range(5)])  # as many rows as frames
    together = np.array([policy(batch) for batch in steps])
    for row in range(3):
        policy.reset()
        assert np.array([policy(obs) for obs in steps[:, row]]) == pytest.approx(together[:, row], abs=1e-5)
