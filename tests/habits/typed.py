"""Code whose arguments have types that YAML lacks. Its annotations are text, as in much of today's code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

import rlrun
from tests import teams
from tests.safety.cases import Pays, Pick


class Till:
    """Pays `pay` for as long as only one environment has it."""

    def __init__(self, pay=1.0):
        self.pay = pay

    @classmethod
    def of_sum(cls, parts: np.ndarray):
        return cls(float(parts.sum()))

    def take(self):
        pay, self.pay = self.pay, 0.0
        return pay


class Shop(Pays):
    def __init__(self, till: Till, bonus: NDArray[np.float32] | None = None):
        self.pay = till.take() + (0 if bonus is None else bonus.sum())


gym.register("TypedShop-v0", f"{__name__}:Shop")


class PriceList(Pays):
    def __init__(self, prices):
        self.pay = float(prices.get(1, 0))


class Witness(Pays):
    """Pays 1 a step if its options are just those that `expected.txt` shows."""

    def __init__(self, **options):
        self.pay = float(repr(sorted(options.items())) == Path("expected.txt").read_text())


class TwoAims(Pick):
    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, np.float32([3, 2]), *rest


class Weighted(gym.RewardWrapper):
    def __init__(self, env, weights: np.ndarray):
        super().__init__(env)
        self.row = weights.reshape(2)

    def reward(self, reward):
        return float(self.row @ reward)


class Tiled(gym.ObservationWrapper):
    """Insists on a tuple, as Gymnasium's ResizeObservation does."""

    def __init__(self, env, shape: tuple[int, int]):
        super().__init__(env)
        assert isinstance(shape, tuple)
        self.observation_space = Box(0, 1, shape)

    def observation(self, observation):
        return np.resize(observation, self.observation_space.shape)


class raw_env(teams.TwoSteps):
    def __init__(self, till: Till, pays: np.ndarray):
        super().__init__()
        self.PAYS = [pays.reshape(2, 2) * till.take()] * 2


def parallel_env(**options):
    return raw_env(**options)


class Notes(rlrun.Callback):
    def __init__(self, file: Path, till: Till):
        self.file, self.till = file, till

    def on_end(self, run):
        self.file.write_text(str(self.till.pay))


@dataclass
class Bias:
    scores: NDArray[np.float32]


@dataclass
class Settings:
    bias: Bias
    till: Till
    choose: Callable = np.argmax


class Biased(rlrun.Agent):
    """Always names the action with the highest score."""

    Settings = Settings

    class Policy(rlrun.Policy):
        def __init__(self, setup):
            super().__init__(setup)
            settings = setup.settings
            self.action = int(settings.choose(settings.bias.scores.astype(float) * settings.till.pay))

        def act(self, obs, noise, deterministic):
            return np.full(len(obs), self.action)

    def observe(self, obs, actions, step):
        pass
