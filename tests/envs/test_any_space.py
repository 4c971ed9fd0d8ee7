"""Generated spaces: a run trains, resumes, loads and exports, and no action leaves the space or the mask."""

import copy
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st

from rlrun.config.layers import changed
from rlrun.envs.convert.nested import at, leaves
from rlrun.envs.gym import making
from rlrun.training.building.check import check
from rlrun.training.building.fit import Mismatch
from rlrun.training.evaluation import evaluate
from tests.agents.rig import assert_resumes_exactly, composed, configure, play, start
from tests.envs.deployed import exported, loaded, returns_of


def choice(random):
    return random.choice(
        [
            Discrete(random.randint(1, 5), start=random.randint(-3, 3)),
            MultiDiscrete([2, random.randint(1, 4)], start=[random.randint(-2, 2), 1]),
            MultiDiscrete([[2, 3], [2, 1]]),
            MultiBinary(random.choice([1, 3, (2, 2)])),
        ]
    )


def box(random):
    shape, dtype = (
        random.choice([(), (1,), (3,), (2, 2)]),
        random.choice([np.float32, np.float64, np.int64, np.int8]),
    )
    floats = [(-0.3, 0.3), (0.1, 0.7), (-np.inf, np.inf), (0, np.inf), (-1e38, 1e38)]
    low, high = random.choice(
        floats if np.issubdtype(dtype, np.floating) else [(0, 2), (-100, 100), (-2, -1)]
    )
    return Box(*((-1000, 1000) if dtype is np.int64 and low == -100 else (low, high)), shape, dtype)


def seen(random):
    images = [(30, 29, 3), (5, 30, 30), (7, 7, 3), (6, 7), (3, 3)]
    image = Box(0, random.choice([1, 255]), random.choice(images), np.uint8)
    plain = Box(-1, 1, random.choice([(), (3,), (2, 2), (5, 5, 2)]), random.choice([np.float32, np.float64]))
    return random.choice([choice(random), plain, image])


def nest(random, leaf, depth=2):
    if not depth or random.random() < 0.45:
        return leaf(random)
    children = [nest(random, leaf, depth - 1) for _ in range(random.randint(1, 3))]
    return Tuple(children) if random.random() < 0.5 else Dict(list(zip("zab", children, strict=False)))


class Anything(gymnasium.Env):
    def __init__(self, observation_space, action_space, masked):
        self.observation_space, self.action_space = copy.deepcopy(observation_space), action_space
        self.masked = masked

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show()

    def show(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.flags = []
        for count in (count for counts, _, _ in self.choices() for count in counts):
            self.flags.append(self.np_random.random(count) < (0.5 if self.masked else 1))
            self.flags[-1][self.np_random.integers(count)] = True
        return self.observation_space.sample(), {
            "action_mask": np.concatenate(self.flags)
        } if self.masked else {}

    def choices(self):
        """For each leaf of choices: their sizes, their first options, and its path."""
        for path, leaf in leaves(self.action_space):
            if isinstance(leaf, MultiBinary):
                yield [2] * int(np.prod(leaf.shape)), 0, path
            elif not isinstance(leaf, Box):
                yield (
                    np.ravel(leaf.nvec if isinstance(leaf, MultiDiscrete) else leaf.n),
                    np.ravel(leaf.start),
                    path,
                )

    def step(self, action):
        assert action in self.action_space, action
        chosen = [index for _, first, path in self.choices() for index in np.ravel(at(action, path)) - first]
        assert all(flags[index] for flags, index in zip(self.flags, chosen, strict=True))
        total = sum(np.sum(at(action, path), dtype=float) for path, _ in leaves(self.action_space))
        self.time += 1
        obs, info = self.show()
        return obs, float(np.sin(total)), self.time == 5, False, info


def tried(random, onnx):
    masked = random.random() < 0.4
    actions = nest(random, lambda random: choice(random) if masked or random.random() < 0.5 else box(random))
    observations, agent = nest(random, seen), random.choice(["ppo", "ppo", "a2c", "dqn", "sac"])
    converting = {"scale_actions": random.random() < 0.6, "precision": random.choice([None, "float64"])}
    print(agent, observations, actions, masked, converting)

    def make():
        return Anything(observations, actions, masked)

    def configured(agent):
        values = configure(
            agent, "eval.episodes=2", wishes=f"agent.engine={random.choice(['auto', 'torch'])}"
        ).values
        env = composed(agent)["env"] | {"id": None, "factory": path, "num_envs": 4} | converting
        plain = check(values | {"env": env})
        network = composed(agent, "grid")["network"] | {"convs": [[2, 3, 2]], "hidden": [8]}
        on_torch = changed(plain.values, {"agent.engine": "torch"}) | {"network": network}
        return check(on_torch) if plain.setup.layout.has_images and random.random() < 0.7 else plain

    with making.given(make) as path, tempfile.TemporaryDirectory() as folder:
        try:
            config = configured(agent)
        except Mismatch:
            assert agent in ("dqn", "sac")
            config = configured("ppo")
        if sum(config.setup.choices) > 1 or not config.setup.discrete:  # else there is nothing to learn
            assert_resumes_exactly(config, Path(folder), stop_at=52, end=100)
        loop = play(start(config), 100)
        score = evaluate(loop.agent.policy, config)["returns"]
        assert returns_of(loaded(loop, Path(folder)), make(), config) == pytest.approx(score, abs=1e-3)
        if onnx:
            model = exported(loop, make(), raw=random.random() < 0.5, mask=masked)
            assert returns_of(model, make(), config) == pytest.approx(score, abs=0.02)


@pytest.mark.slow
@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(st.randoms(use_true_random=True))
def test_it_trains_resumes_and_loads(random):
    tried(random, onnx=False)


@pytest.mark.slow
@settings(max_examples=14, deadline=None, derandomize=True, database=None)
@given(st.randoms(use_true_random=True))
def test_it_is_exported_too(random):
    tried(random, onnx=True)
