"""Ride-sharing as an environment. The players are the passengers, and an action is a car."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from gymnasium.spaces import Discrete

from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.streams import make_streams
from rlrun.envs.base import Envs, Step
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import EnvSpec, Purpose
from rlrun.games import rideshare
from rlrun.games.rideshare import City, deal, distance, serve

MOST_TRIED = 4096  # evaluation also finds the best dispatch, if there are no more than this
OWN_FEATURES = 5  # and two for each car


@dataclass(frozen=True, kw_only=True)
class RideshareSpec(EnvSpec):
    obs: Literal["features", "state"]
    options: City

    breakdown = ("duration", "passengers", "cars")
    still = "dispatch.png"

    def filled_in(self) -> Self:
        self.refuse_frames("an episode of rideshare is one decision", ("frame_skip", "frame_stack"))
        return replace(self, max_episode_steps=1, frame_stack=1)

    @property
    def eval_width(self) -> int:
        return 250

    def make(self, count: int, purpose: Purpose) -> "RideshareEnvs":
        return RideshareEnvs(self, count, purpose)


@kernel
def _deal(instances: Any, streams: Array, chosen: Array, size: int, variable: bool) -> None:
    cars, rides, counts = instances
    for i in range(len(cars)):
        if chosen[i]:
            deal(cars[i], rides[i], counts[i], size, variable, streams[i])


@kernel
def _serve(roads: Array, instances: Any, given: Array, served: Array) -> tuple[Array, Array]:
    cars, rides, counts = instances
    durations, waits = np.zeros(len(cars)), np.zeros(rides.shape[:2])
    for i in range(len(cars)):
        durations[i] = serve(roads, cars[i, : counts[i, 0]], rides[i, : served[i]], given[i], waits[i])
    return durations, waits


@kernel
def _own_features(cars: Array, rides: Array, counts: Array, size: int) -> Array:
    """Each passenger's features: its ride's ends and length, then each car's distance from both ends."""
    own = np.zeros((*rides.shape[:2], OWN_FEATURES + 2 * cars.shape[1]), np.float32)
    for i in range(len(own)):
        for p in range(counts[i, 1]):
            start, end = rides[i, p, :2], rides[i, p, 2:]
            for j in range(4):
                own[i, p, j] = 2 * rides[i, p, j] / size - 1
            own[i, p, 4] = 2 * distance(start, end) / size - 1
            for car in range(counts[i, 0]):
                own[i, p, OWN_FEATURES + 2 * car] = 2 * distance(cars[i, car], start) / size - 1
                own[i, p, OWN_FEATURES + 2 * car + 1] = 2 * distance(cars[i, car], end) / size - 1
    return own


def starts(obs: Array, cars: int) -> tuple[Array, Array, Array]:
    """Reads from observations the cars' places, whether each car is present, and the pick-up places."""
    state, passengers = obs[:, 0], obs.shape[1]
    rides = state[:, 3 * cars : 3 * cars + 4 * passengers].reshape(len(obs), passengers, 4)
    return state[:, : 2 * cars].reshape(len(obs), cars, 2), state[:, 2 * cars : 3 * cars] > 0, rides[..., :2]


class RideshareEnvs(Envs):
    game: str | None = "rideshare"
    fps = 0.5
    stored = {"streams": "streams", "cars": "cars", "rides": "rides", "counts": "counts"}

    def __init__(self, spec: RideshareSpec, count: int, purpose: Purpose) -> None:
        self.spec, self.city, self.count = spec, spec.options, count
        cars, passengers = self.city.cars, self.city.passengers
        common, mask = 3 * cars + 5 * passengers, cars * self.city.variable
        own = OWN_FEATURES + 2 * cars if spec.obs == "features" else 0
        team = MultiAgentSpace(
            [f"passenger_{i}" for i in range(passengers)], common + own + mask, common, mask
        )
        self.spaces = Spaces.of(team, Discrete(cars))
        self.finds_best = purpose == "eval" and cars**passengers <= MOST_TRIED
        self.roads, self.streams = self.city.roads, make_streams(range(count))
        self.cars, self.rides = (
            np.zeros((count, cars, 2), np.int64),
            np.zeros((count, passengers, 4), np.int64),
        )
        self.counts = np.zeros((count, 2), np.int64)
        self.instances = self.cars, self.rides, self.counts
        self.outcome: Any = None  # the cars given, the durations and the mean waits

    def reset(self, seeds: Sequence[int]) -> Array:
        self.streams[:] = make_streams(seeds)
        return self._deal(np.ones(self.count, np.bool_))

    def step(self, actions: Array, active: Array) -> Step:
        given = np.array(actions, np.int64).reshape(self.rides.shape[:2])  # the kernel checks no bounds
        durations, waits = self._dispatch(given, self.counts[:, 1] * active)
        nothing, size = np.zeros((self.count, *self.obs_space.shape), np.float32), self.city.size
        return Step(nothing, -durations / size, active, np.zeros_like(active), active, active, -waits / size)

    def _dispatch(self, given: Array, served: Array) -> tuple[Array, Array]:
        """Returns the durations and the waits, if each instance's first `served` passengers ride."""
        durations, waits = _serve(self.roads, self.instances, given, served)
        self.outcome = given, durations.tolist(), (waits.sum(axis=1) / self.counts[:, 1]).tolist()
        return durations, waits

    def restart(self, step: Step) -> Array:
        return self._deal(step.ended)

    def metrics(self, index: int) -> dict[str, float]:
        (_, durations, waits), (cars, passengers) = self.outcome, self.counts[index].tolist()
        metrics = {"duration": durations[index], "wait": waits[index], "cars": cars, "passengers": passengers}
        if self.finds_best:
            metrics["best_duration"] = rideshare.best_duration(self.roads, *self._instance(index))
        return metrics

    def render(self, index: int) -> Array:
        cars, rides = self._instance(index)
        if self.outcome is None:
            return rideshare.image(
                self.city.size, cars, rides, None, "Squares are cars; discs are passengers"
            )
        given, duration, wait = (each[index] for each in self.outcome)
        caption = f"Duration {duration:,.0f} ticks; mean wait {wait:,.0f}. Thin lines are empty cars."
        return rideshare.image(self.city.size, cars, rides, given[: len(rides)], caption)

    def _instance(self, index: int) -> tuple[Array, Array]:
        return self.cars[index, : self.counts[index, 0]], self.rides[index, : self.counts[index, 1]]

    def _deal(self, chosen: Array) -> Array:
        _deal(self.instances, self.streams, chosen, self.city.size, self.city.variable)
        self.outcome = None
        return self._observe()

    def _observe(self) -> Array:
        city, count = self.city, self.count
        driving, riding = (
            np.arange(city.cars) < self.counts[:, :1],
            np.arange(city.passengers) < self.counts[:, 1:],
        )
        cars, rides = self.cars.reshape(count, -1) / city.size, self.rides.reshape(count, -1) / city.size
        state = np.concatenate([cars, driving, rides, riding], axis=1)
        parts = [np.broadcast_to(state[:, None], (count, city.passengers, state.shape[1]))]
        if self.spec.obs == "features":
            parts.append(_own_features(*self.instances, city.size))
        if city.variable:
            parts.append(riding[:, :, None] & driving[:, None])
        return np.concatenate(parts, axis=2, dtype=np.float32)
