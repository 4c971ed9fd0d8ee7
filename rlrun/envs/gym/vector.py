"""An outside environment's own vector version, which restarts its episodes by itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from rlrun.capture import plain_form
from rlrun.compiler.jit import Array
from rlrun.envs.base import OutsideEnvs, StateLost, Step
from rlrun.envs.convert.converter import Converter
from rlrun.envs.convert.masks import refuse_late_mask
from rlrun.envs.convert.members import refuse_nan
from rlrun.envs.gym.info import columns_in, with_sums
from rlrun.restore import Restore
from rlrun.state import require_names

# Vector environments whose whole state is in plain attributes.
TRANSPARENT = ("gymnasium.envs.classic_control.", "rlrun.")
TOTAL = "sum of "  # the prefix of a sum's name in `seen`


class VectorEnvs(OutsideEnvs):
    def __init__(self, env: VectorEnv[Any, Any, Any], converter: Converter) -> None:
        super().__init__(converter, env.num_envs)
        self.env, self.observations, self.actions = env, converter.observations, converter.actions
        self.mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.valid = np.ones(self.count, np.bool_)
        # Each number in `info`: its last value and its sum in each episode, or NaN.
        self.seen: dict[str, Array] = {}
        self.latest: dict[str, Array] = {}  # each number in the latest step, or NaN

    def reset(self, seeds: Sequence[int]) -> Array:
        self.valid, self.seen = np.ones(self.count, np.bool_), {}
        return self._batch(self.env.reset(seed=seeds[0])[0])

    def step(self, actions: Array, active: Array) -> Step:
        obs, reward, terminated, truncated, info = self.env.step(self.actions.outward(actions))
        valid, terminated = self.valid, np.array(terminated, np.bool_)
        reward, ended = np.array(reward, np.float64), terminated | truncated
        self.current = obs = self._batch(obs, None if self.mode == AutoresetMode.SAME_STEP else terminated)
        refuse_nan(reward)
        self.latest, self.stepped = {}, valid & active
        if info:
            self._note(info, valid)
        if self.mode == AutoresetMode.NEXT_STEP:
            self.valid = ~ended  # their next step is only a reset
        elif self.mode == AutoresetMode.SAME_STEP and ended.any():
            obs, last = obs.copy(), [info["final_obs"][i] for i in ended.nonzero()[0]]
            obs[ended] = self.observations.batch_from_envs(last, None, terminated[ended].__getitem__)
        # All of them step, and what the inactive ones do is ignored.
        return Step(
            obs, reward, terminated & active, ended & active & ~terminated, ended & active, self.stepped
        )

    def _note(self, info: dict[str, Any], stepped: Array) -> None:
        if not self.converter.ignores_masks:
            refuse_late_mask(info)
        latest = self.latest
        for name, values in columns_in(info, self.count):
            latest[name] = np.where(np.isnan(values), latest.get(name, values), values)
        for name, values in latest.items():
            given = ~np.isnan(values)
            self.seen[name] = np.where(given, values, self.seen.get(name, values))
            total = self.seen.get(TOTAL + name, np.full(self.count, np.nan))
            self.seen[TOTAL + name] = np.where(given & stepped, np.nan_to_num(total) + values, total)

    def metrics(self, index: int) -> dict[str, float]:
        seen = {name: values.item(index) for name, values in self.seen.items() if not np.isnan(values[index])}
        sums = {name.removeprefix(TOTAL): seen.pop(name) for name in list(seen) if name.startswith(TOTAL)}
        return with_sums(seen, sums)

    def step_metrics(self) -> dict[str, Array]:
        return {
            name: np.where(self.stepped & ~np.isnan(values), values, 0.0)
            for name, values in self.latest.items()
        }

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

    def _batch(self, obs: Any, terminated: Array | None = None) -> Array:
        each = obs if self.observations.is_box else list(iterate(self.env.observation_space, obs))
        return self.observations.batch_from_envs(
            each, None, lambda i: terminated is not None and terminated[i]
        )


def _is_data(value: Any) -> bool:
    """Whether an attribute of a known vector environment is plain data that can be saved."""
    kinds = (type(None), int, float, str, np.ndarray, np.generic, np.random.Generator)
    if isinstance(value, list | tuple):
        return all(map(_is_data, value))
    return isinstance(value, kinds) or hasattr(value, "state_dict")
