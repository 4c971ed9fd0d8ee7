"""Fixed policies that serve as baselines for learners. Each is written for one task."""

import numpy as np

from rlrun.agents.base import Fixed, Policy
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.envs.builtin.rideshare import starts
from rlrun.games.tennis import scripted_actions

ROUNDING = 1e-5  # far less than one cell of the largest map


class NearestCar(Policy):
    """Gives each passenger the car that starts nearest, even if it is busy. A tie goes to the first car."""

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        cars, there, pickups = starts(obs, self.setup.action_size)
        distances = np.where(there[:, None], np.abs(pickups[:, :, None] - cars[:, None]).sum(axis=3), np.inf)
        return (distances <= distances.min(axis=2, keepdims=True) + ROUNDING).argmax(axis=2)


class NextCar(Policy):
    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        there = starts(obs, self.setup.action_size)[1]
        return np.arange(obs.shape[1]) % np.maximum(there.sum(axis=1, keepdims=True), 1)


class MeetTheBall(Policy):
    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        return scripted_actions(obs)


class Greedy(Fixed):
    Policy, needs, game = NearestCar, "players", "rideshare"


class RoundRobin(Fixed):
    Policy, needs, game = NextCar, "players", "rideshare"


class Scripted(Fixed):
    Policy, needs, game = MeetTheBall, "players", "tennis"
    actions = ("bounded",)
