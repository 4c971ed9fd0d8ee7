"""A batch of ordinary Gymnasium environments, stepped one after another."""

from collections.abc import Sequence
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from rlrun.envs.base import Envs, StateLost, Step, apply_time_limit
from rlrun.envs.gym.convert import Actions, Observations
from rlrun.envs.spec import EnvSpec
from rlrun.errors import RunError
from rlrun.games.exact import Model, tabulate
from rlrun.jit import Array
from rlrun.state import require_alike, require_names

LONGEST_REPLAY = 200_000  # steps of one episode that are remembered for resuming
NO_REWARD = np.zeros(0)


def refuse_nan(obs: Array, reward: Array) -> None:
    for name, values in ("an observation", obs), ("a reward", reward):
        if not _is_finite(values):
            raise RunError(f"the environment gave {name} that is not a finite number")


def _is_finite(values: Array) -> bool:
    if values.dtype.names:
        return all(_is_finite(values[name]) for name in values.dtype.names)
    return values.dtype.kind != "f" or bool(np.isfinite(values).all())


class RecordedEnv:
    """One environment, and the recipe that brings it back to where it is: its episode's start and actions.

    An environment cannot be saved without pickle. But one that takes its chance from `np_random`, as
    Gymnasium asks, repeats itself.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], frame_skip: int) -> None:
        self.env, self.frame_skip = env, frame_skip
        self.info: dict[str, Any] = {}

    def reset(self, seed: int | None = None) -> Any:
        if seed is None:
            self.generator_at_start = self.env.np_random.bit_generator.state
        else:
            self.seed, self.generator_at_start = seed, None  # type: ignore[assignment]
        self.actions: list[Any] = []
        self.episode_return, self.over = 0.0, False
        self.obs, self.info = self.env.reset(seed=seed)
        return self.obs

    def step(self, action: Any) -> tuple[float, bool, bool]:
        if len(self.actions) < LONGEST_REPLAY:
            self.actions.append(action)
        total = 0.0
        for _ in range(self.frame_skip):
            self.obs, reward, terminated, truncated, self.info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        self.episode_return, self.over = self.episode_return + total, bool(terminated or truncated)
        return total, terminated, truncated

    def recipe(self) -> dict[str, Any]:
        start = {"seed": self.seed, "generator": self.generator_at_start}
        return start | {"actions": np.array(self.actions), "earned": self.episode_return, "over": self.over}

    def follow(self, recipe: dict[str, Any]) -> None:
        self.reset(recipe["seed"])
        if recipe["generator"] is not None:
            self.env.np_random.bit_generator.state = recipe["generator"]
            self.reset()
        for action in recipe["actions"].tolist() if recipe["actions"].ndim == 1 else recipe["actions"]:
            if self.over:
                raise StateLost
            self.step(action)
        if (self.episode_return, self.over) != (recipe["earned"], recipe["over"]):
            raise StateLost


class SyncEnvs(Envs):
    def __init__(self, envs: Sequence[gymnasium.Env[Any, Any]], spec: EnvSpec, flatten: bool = True) -> None:
        self.singles, self.count = [RecordedEnv(env, spec.frame_skip) for env in envs], len(envs)
        self.observations, self.actions = (
            Observations(envs[0].observation_space, flatten),
            Actions(envs[0].action_space),
        )
        self.obs_space, self.action_space = self.observations.space, self.actions.space
        self.layout = self.observations.layout
        self.fps = (envs[0].metadata.get("render_fps") or 30) / spec.frame_skip
        self.limit = spec.limit
        self.lengths = np.zeros(self.count, np.int64)

    def reset(self, seeds: Sequence[int]) -> Array:
        self.lengths[:] = 0
        for single, seed in zip(self.singles, seeds, strict=True):
            single.reset(seed)
        return self._observe()

    def step(self, actions: Array, active: Array) -> Step:
        outward = self.outward(actions)
        choices = outward.tolist() if outward.ndim == 1 else outward
        reward = np.zeros(self.count)
        terminated, truncated = np.zeros(self.count, np.bool_), np.zeros(self.count, np.bool_)
        for i in active.nonzero()[0].tolist():
            reward[i], terminated[i], truncated[i] = self.singles[i].step(choices[i])
        obs = self._observe(reward)
        ended = apply_time_limit(self.lengths, active, terminated, truncated, self.limit)
        return Step(obs, reward, terminated, truncated, ended, active)

    def outward(self, actions: Array) -> Array:
        return self.actions.outward(actions)

    def restart(self, step: Step) -> Array:
        for i in step.ended.nonzero()[0]:
            self.singles[i].reset()
        return self._observe()

    def metrics(self, index: int) -> dict[str, float]:
        info = self.singles[index].info
        return {
            str(key): float(value)
            for key, value in info.items()
            if isinstance(value, int | float | np.number)
        }

    def model(self) -> Model | None:
        """Gymnasium's toy text environments, such as FrozenLake, list their outcomes in `P`."""
        single, outside = self.singles[0], (self.observations.outside, self.actions.outside)
        table = getattr(single.env.unwrapped, "P", None)
        counts = [space.n for space in outside if isinstance(space, Discrete) and space.start == 0]
        if not isinstance(table, dict) or len(counts) < 2 or single.frame_skip > 1:
            return None
        return tabulate([[table[state][action] for action in range(counts[1])] for state in range(counts[0])])

    def render(self, index: int) -> Array | None:
        env = self.singles[index].env
        return cast(Array, env.render()) if env.render_mode == "rgb_array" else None

    def close(self) -> None:
        for single in self.singles:
            single.env.close()

    def state_dict(self) -> dict[str, Any]:
        return {
            "recipes": [single.recipe() for single in self.singles],
            "lengths": self.lengths,
            "obs": self._observe(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_names(("recipes", "lengths", "obs"), state)
        require_alike({"lengths": self.lengths}, {"lengths": state["lengths"]})
        for single, recipe in zip(self.singles, state["recipes"], strict=True):
            single.follow(recipe)
        if not np.array_equal(self._observe(), state["obs"]):
            raise StateLost
        self.lengths[:] = state["lengths"]

    def _observe(self, reward: Array = NO_REWARD) -> Array:
        obs = self.observations.batch([single.obs for single in self.singles])
        refuse_nan(obs, reward)
        return obs
