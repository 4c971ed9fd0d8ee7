"""A policy at play, outside its own training."""

from collections.abc import Sequence

import numpy as np

from rlrun.agents.base import Policy
from rlrun.agents.deep import DeepPolicy
from rlrun.jit import Array
from rlrun.state import Stateful
from rlrun.streams import Noise


class Actor(Stateful):
    """Plays an episode for each seed. Each has its own random stream and memory, and so no part in another."""

    stored = {"streams": "streams", "memory": "memory"}

    def __init__(self, policy: Policy, seeds: Sequence[int], deterministic: bool) -> None:
        self.policy, self.noise, self.deterministic = policy, Noise(seeds), deterministic
        self.streams, self.everyone = self.noise.streams, self.noise.rows
        memory = policy.setup.memory
        self.memory = np.zeros((len(seeds), memory.width if memory else 0), np.float32)

    def act(self, obs: Array, episodes: Array | None = None) -> Array:
        """`obs` has a row for each of `episodes`, which are all by default."""
        self.noise.rows = episodes = self.everyone if episodes is None else episodes
        if not self.memory.size:
            return np.asarray(self.policy.act(obs, self.noise, self.deterministic))
        assert isinstance(self.policy, DeepPolicy)
        policy = self.policy.with_memory(self.memory[episodes])
        actions = policy.act(obs, self.noise, self.deterministic)
        assert policy.memory
        self.memory[episodes] = policy.memory.next_rows
        return actions

    def forget(self, episodes: Array) -> None:
        """New episodes begin in these places."""
        self.memory[episodes] = 0
