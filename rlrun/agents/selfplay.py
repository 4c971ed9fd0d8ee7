"""Policies as the opponents in a turn-based game, and the pool of past selves for self-play."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rlrun.agents.actor import Actor
from rlrun.agents.base import Policy
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise, derive_seeds
from rlrun.compiler.structs import Struct
from rlrun.config.switches import Needs
from rlrun.config.types import Count, Fraction, Int
from rlrun.envs.turns import Opponents
from rlrun.state import Stateful, require_names

FIRST_ELO = 1200.0
LATEST = -1  # the index that stands for the policy being trained, not a member of the pool
SNAPSHOTS = Needs("selfplay.snapshot_every above 0", lambda own, _: own.snapshot_every != 0)


@dataclass(frozen=True)
class SelfPlaySettings:
    snapshot_every: Count | None
    pool_size: Annotated[Int, Field(ge=1, le=100), SNAPSHOTS]
    latest_share: Fraction
    random_moves: Fraction
    games: Annotated[Int, Field(ge=2, le=10**6)]


class PolicyOpponents(Opponents):
    """Opponents played by policies. In each game, one policy takes all the other seats.

    Each seat has its own hidden state.
    """

    stored = {"actor": "actor", "noise": "noise", "playing": "playing"}

    def __init__(
        self,
        policies: Sequence[Policy],
        seats: int,
        deterministic: bool,
        random_moves: float = 0,
        opening: int = 0,
    ) -> None:
        self.policies, self.seats, self.opening = policies, seats, opening
        self.deterministic, self.random_moves = deterministic, random_moves

    def seed(self, seeds: Sequence[int]) -> None:
        own = np.array([derive_seeds(seed, "opponents", 1 + self.seats) for seed in seeds])
        self.noise, self.playing = Noise(own[:, 0].tolist()), np.zeros(len(seeds), np.int64)
        self.actor = Actor(
            self.policies[0], own[:, 1:].ravel().tolist(), self.deterministic, self.random_moves
        )

    def begin(self, games: Array) -> None:
        everyone, self.noise.rows = self.noise.rows, games
        self.playing[games], self.noise.rows = self.draw(self.noise.uniform(2)), everyone
        self.actor.forget(games[:, None] * self.seats + np.arange(self.seats))

    def draw(self, uniform: Array) -> Array:
        """Chooses the policy for each game, from that game's two uniform random numbers."""
        return (uniform[:, 0] * len(self.policies)).astype(np.int64)

    def policy(self, index: int) -> Policy:
        return self.policies[index]

    def act(self, obs: Array, games: Array, seats: Array, at_random: Array) -> Array:
        setup, playing, places = self.actor.policy.setup, self.playing[games], games * self.seats + seats
        actions = np.zeros((len(games), *setup.action_shape), setup.action_space.dtype)
        for index in np.unique(playing).tolist():
            rows, self.actor.policy = np.flatnonzero(playing == index), self.policy(index)
            actions[rows] = self.actor.act(obs.take(rows, axis=0), places[rows], at_random[rows])
        return actions


class Pool(Struct, Stateful):
    """Snapshots of the policy, each with its Elo rating. When the pool is full, the oldest is replaced."""

    added: int
    stored, varying = {"added": "added", "elos": "elos"}, ("elos",)  # and the `policies`

    def __init__(self, size: int, new_policy: Callable[[], Policy]) -> None:
        self.places, self.elos = [new_policy() for _ in range(size)], list[float]()
        self.policies: list[Policy] = []  # the places that are filled

    def add(self, state: dict[str, Any], elo: float) -> None:
        place = self.added % len(self.places)
        self.places[place].load_state_dict(copy.deepcopy(state))
        self.added += 1
        self.policies[:], self.elos[place : place + 1] = self.places[: self.added], [elo]

    def elo_of(self, points: float, games: int) -> float:
        """The Elo rating that is expected to win this share of the points against the pool's members."""
        share = (points * games + 0.5) / (games + 1)  # one extra drawn game keeps a perfect score finite
        ratings = np.arange(min(self.elos) - 3000, max(self.elos) + 3000)
        expected = (1 / (1 + 10 ** ((np.array(self.elos) - ratings[:, None]) / 400))).mean(axis=1)
        return float(np.interp(share, expected, ratings))

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"policies": [policy.state_dict() for policy in self.policies]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_names([*self.stored, "policies"], state)
        super().load_state_dict({name: state[name] for name in self.stored})
        self.policies[:] = self.places[: self.added]
        for policy, saved in zip(self.policies, state["policies"], strict=True):
            policy.load_state_dict(saved)


class SelfPlay(PolicyOpponents):
    """The opponent in each training game is the policy that is learning, or else one of the pool."""

    stored = {"pool": "pool"}

    def __init__(self, latest: Policy, pool: Pool, seats: int, settings: SelfPlaySettings) -> None:
        super().__init__(pool.policies, seats, False, settings.random_moves)
        self.latest, self.pool, self.latest_share = latest, pool, settings.latest_share

    def seed(self, seeds: Sequence[int]) -> None:
        if not self.pool.added:  # by now the policy has the weights of any run that it starts from
            self.pool.add(self.latest.state_dict(), FIRST_ELO)
        super().seed(seeds)

    def draw(self, uniform: Array) -> Array:
        return np.where(uniform[:, 1] < self.latest_share, LATEST, super().draw(uniform))

    def policy(self, index: int) -> Policy:
        return self.latest if index == LATEST else self.policies[index]
