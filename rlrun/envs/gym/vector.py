"""An outside environment's own vector version, which restarts its episodes by itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from rlrun.capture import plain_form
from rlrun.envs.base import StateLost, Step
from rlrun.envs.gym.info import columns_in
from rlrun.envs.gym.interface import Interface, OutsideEnvs
from rlrun.envs.gym.sync import refuse_nan
from rlrun.jit import Array
from rlrun.restore import Restore
from rlrun.state import require_names

# Vector environments whose whole state is in plain attributes.
TRANSPARENT = ("gymnasium.envs.classic_control.", "rlrun.")


class VectorEnvs(OutsideEnvs):
    def __init__(self, env: VectorEnv[Any, Any, Any], interface: Interface) -> None:
        super().__init__(interface, env.num_envs)
        self.env, self.observations, self.actions = env, interface.observations, interface.actions
        self.mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.valid = np.ones(self.count, np.bool_)
        self.seen: dict[str, Array] = {}  # the last value in each episode of each number in `info`, or NaN

    def reset(self, seeds: Sequence[int]) -> Array:
        self.valid, self.seen = np.ones(self.count, np.bool_), {}
        refuse_nan(obs := self._batch(self.env.reset(seed=seeds[0])[0]), np.zeros(0))
        return obs

    def step(self, actions: Array, active: Array) -> Step:
        obs, reward, terminated, truncated, info = self.env.step(self.actions.outward(actions))
        valid, terminated = self.valid, np.array(terminated, np.bool_)
        obs, reward, ended = self._batch(obs), np.array(reward, np.float64), terminated | truncated
        refuse_nan(obs, reward)
        self.current = obs
        for name, values in columns_in(info, self.count):
            earlier = self.seen.get(name, values)
            self.seen[name] = np.where(np.isnan(values), earlier, values)
        if self.mode == AutoresetMode.NEXT_STEP:
            self.valid = ~ended  # their next step is only a reset
        elif self.mode == AutoresetMode.SAME_STEP and ended.any():
            obs = obs.copy()
            obs[ended] = self.observations.batch([info["final_obs"][i] for i in ended.nonzero()[0]])
        # All of them step, and what the inactive ones do is ignored.
        return Step(
            obs, reward, terminated & active, ended & active & ~terminated, ended & active, valid & active
        )

    def metrics(self, index: int) -> dict[str, float]:
        return {name: values.item(index) for name, values in self.seen.items() if not np.isnan(values[index])}

    def restart(self, step: Step) -> Array:
        for values in self.seen.values():
            values[step.ended] = np.nan
        if self.mode == AutoresetMode.DISABLED:
            return self._batch(self.env.reset(options={"reset_mask": step.ended})[0])
        return self.current

    def close(self) -> None:
        self.env.close()

    def state_dict(self) -> dict[str, Any]:
        if not type(self.env).__module__.startswith(TRANSPARENT):
            return {}
        return {
            "env": {name: plain_form(value) for name, value in vars(self.env).items() if _is_data(value)},
            "valid": self.valid,
            "seen": self.seen,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if not state:
            raise StateLost
        require_names(("env", "valid", "seen"), state)
        Restore(self.env).attributes(state["env"])
        self.valid, self.seen = state["valid"], state["seen"]

    def _batch(self, obs: Any) -> Array:
        is_box = self.observations.is_box
        return self.observations.batch(obs if is_box else list(iterate(self.env.observation_space, obs)))


def _is_data(value: Any) -> bool:
    """Of the attributes of a vector environment whose code we know."""
    kinds = (type(None), int, float, str, np.ndarray, np.generic, np.random.Generator)
    if isinstance(value, list | tuple):
        return all(map(_is_data, value))
    return isinstance(value, kinds) or hasattr(value, "state_dict")
