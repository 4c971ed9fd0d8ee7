"""A stored policy, apart from any environment."""

from typing import Any

import numpy as np

from rlrun.config.check import agent_setup
from rlrun.config.fit import Task
from rlrun.config.schema import RunSettings
from rlrun.envs.layout import Layout
from rlrun.jit import Array
from rlrun.settings import parse
from rlrun.streams import Noise, derive_seeds
from rlrun.training.checkpoint import Checkpoint


class LoadedPolicy:
    """A trained policy. Call it with one observation, or with a batch of them."""

    def __init__(self, stored: Checkpoint, seed: int) -> None:
        self.config = stored.portable_config()
        self.observation_space, self.action_space = stored.spaces
        agent, setup = agent_setup(
            parse(RunSettings, self.config), Task(*stored.spaces, Layout.of(stored.spaces[0]))
        )
        self._policy = setup.engine.form_of(agent).Policy(setup)
        stored.load_into(self._policy)
        self._seed, self._noise = seed, Noise([])

    def act(self, obs: Any, deterministic: bool = True) -> Array:
        space = self.observation_space
        obs = np.array(obs, space.dtype)
        single = obs.shape == space.shape
        if not single and obs.shape[1:] != space.shape:
            raise ValueError(
                f"This policy takes observations of shape {space.shape}, or a batch of them, not {obs.shape}."
            )
        batch = obs[None] if single else obs
        if len(batch) > len(self._noise.streams):
            self._noise = Noise(derive_seeds(self._seed, "loaded policy", len(batch)))
        self._noise.rows = np.arange(len(batch))
        actions = self._policy.act(batch, self._noise, deterministic)
        return actions[0] if single else actions

    __call__ = act
