"""Ride-sharing for one dispatcher, who gives the passengers their cars one after another.

The instances and the duration are the same as in the multi-agent version, and nothing is revealed along the
way. But each choice can allow for the earlier ones, which passengers who choose at once would have to guess.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from rlrun.compiler.jit import Array, kernel
from rlrun.envs.base import Step
from rlrun.envs.builtin.rideshare import RideshareEnvs, RideshareSpec
from rlrun.envs.layout import number_space
from rlrun.envs.spec import Purpose
from rlrun.games.rideshare import distance

OWN_FEATURES = 3  # and two for each car


@kernel
def _view(instances: Any, given: Array, served: Array, size: int) -> Array:
    """Builds the dispatcher's observations. Distances are in cells, so the roads' costs stay hidden.

    An observation has the next ride's length, the share of passengers still waiting and the longest route so
    far. Then, for each car, it has how far the car would have driven by the pick-up, and how far the car is
    from there.
    """
    cars, rides, counts = instances
    obs = np.zeros((len(cars), OWN_FEATURES + 2 * cars.shape[1]), np.float32)
    for i in range(len(obs)):
        places, driven = cars[i].copy(), np.zeros(cars.shape[1])
        for p in range(served[i]):
            car, ride = given[i, p], rides[i, p]
            driven[car] += distance(places[car], ride[:2]) + distance(ride[:2], ride[2:])
            places[car, 0], places[car, 1] = ride[2], ride[3]
        ride = rides[i, min(served[i], counts[i, 1] - 1)]
        obs[i, 0], obs[i, 1] = (
            distance(ride[:2], ride[2:]) / size,
            (counts[i, 1] - served[i]) / rides.shape[1],
        )
        obs[i, 2] = driven.max() / size
        for action in range(cars.shape[1]):
            car = action % counts[i, 0]
            away = distance(places[car], ride[:2])
            obs[i, OWN_FEATURES + 2 * action] = (driven[car] + away - driven.min()) / size
            obs[i, OWN_FEATURES + 2 * action + 1] = away / size
    return obs


@dataclass(frozen=True, kw_only=True)
class QueueSpec(RideshareSpec):
    obs: Literal["features"]

    def filled_in(self) -> Self:
        self.refuse_frames("each step of rideshare_queue is another passenger", ("frame_skip", "frame_stack"))
        return replace(self, max_episode_steps=self.options.passengers, frame_stack=1)

    def make(self, count: int, purpose: Purpose) -> RideshareEnvs:
        return QueueEnvs(self, count, purpose)


class QueueEnvs(RideshareEnvs):
    """Ride-sharing with one passenger a step. The reward is minus what the passenger adds to the duration."""

    game = None  # the baselines are written for the multi-agent version
    stored = {"given": "given", "served": "served", "durations": "durations"}

    def __init__(self, spec: RideshareSpec, count: int, purpose: Purpose) -> None:
        super().__init__(spec, count, purpose)
        self.spaces = self.spaces.with_obs(number_space(OWN_FEATURES + 2 * self.city.cars))
        self.given, self.served = np.zeros((count, self.city.passengers), np.int64), np.zeros(count, np.int64)
        self.durations = np.zeros(count)

    def step(self, actions: Array, active: Array) -> Step:
        rows = active.nonzero()[0]
        # The action for a car that is absent wraps around to a car that is present.
        self.given[rows, self.served[rows]] = actions[rows] % self.counts[rows, 0]
        self.served[rows] += 1
        before = self.durations
        self.durations, _ = self._dispatch(self.given, self.served)
        ended = active & (self.served == self.counts[:, 1])
        reward = (before - self.durations) / self.city.size
        return Step(self._observe(), reward, ended, np.zeros_like(active), ended, active)

    def render(self, index: int) -> Array:
        if self.served[index] < self.counts[index, 1]:
            self.outcome = None
        return super().render(index)

    def _deal(self, chosen: Array) -> Array:
        self.served[chosen], self.durations[chosen] = 0, 0.0
        return super()._deal(chosen)

    def _observe(self) -> Array:
        return _view(self.instances, self.given, self.served, self.city.size)
