"""Plays a policy outside its own training: for evaluation, or as an opponent."""

from collections.abc import Sequence

import numpy as np

from rlrun.agents.base import Policy
from rlrun.agents.deep_policy import DeepPolicy
from rlrun.agents.independent import IndependentPolicy
from rlrun.agents.random import RandomPolicy
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.state import Stateful


class Actor(Stateful):
    """Plays one episode for each seed. Each episode has its own random stream and hidden state."""

    stored = {"streams": "streams", "memory": "memory"}

    def __init__(
        self, policy: Policy, seeds: Sequence[int], deterministic: bool, random_moves: float = 0.0
    ) -> None:
        self.policy, self.deterministic, self.random_moves = policy, deterministic, random_moves
        self.noise = Noise(seeds)
        self.streams, self.everyone = self.noise.streams, self.noise.rows
        self.memory = np.zeros((len(seeds), policy.setup.memory_width), np.float32)

    def act(self, obs: Array, episodes: Array | None = None, at_random: Array | None = None) -> Array:
        """Returns an action for each row of `obs`.

        `episodes` says which episode each row belongs to; by default there is a row for every episode. The
        rows marked in `at_random` get random actions.
        """
        self.noise.rows = episodes = self.everyone if episodes is None else episodes
        actions = self._own_actions(obs, episodes)
        if self.random_moves:
            by_chance = self.noise.uniform()[:, 0] < self.random_moves
            at_random = by_chance if at_random is None else at_random | by_chance
        if at_random is not None and len(rows := np.flatnonzero(at_random)):
            self.noise.rows = episodes[rows]
            actions[rows] = RandomPolicy(self.policy.setup).act(obs.take(rows, axis=0), self.noise, False)
        return actions

    def _own_actions(self, obs: Array, episodes: Array) -> Array:
        if not self.memory.size:
            return np.asarray(self.policy.act(obs, self.noise, self.deterministic))
        assert isinstance(self.policy, DeepPolicy | IndependentPolicy)
        policy = self.policy.with_memory(self.memory[episodes])
        actions = policy.act(obs, self.noise, self.deterministic)
        assert policy.memory
        self.memory[episodes] = policy.memory.next_rows.reshape(len(episodes), -1)
        return actions

    def forget(self, episodes: Array) -> None:
        """Clears the hidden states of these episodes, because they are starting again."""
        self.memory[episodes] = 0
