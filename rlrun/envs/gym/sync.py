"""A batch of ordinary Gymnasium environments, stepped one after another."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from rlrun.envs.base import StateLost, Step, apply_time_limit
from rlrun.envs.gym.actions import Actions
from rlrun.envs.gym.frames import frame_of
from rlrun.envs.gym.info import numbers_in
from rlrun.envs.gym.interface import Interface, OutsideEnvs, mask_of
from rlrun.envs.gym.spaces import is_composite
from rlrun.envs.spec import EnvSpec
from rlrun.errors import RunError
from rlrun.jit import Array, lean_kernel
from rlrun.state import require_alike, require_names

LONGEST_REPLAY = 200_000  # steps of one episode that are remembered for resuming
NO_REWARD = np.zeros(0)


def refuse_nan(obs: Array, reward: Array) -> None:
    for name, values in ("an observation", obs), ("a reward", reward):
        if not _is_finite(values):
            raise RunError(f"the environment gave {name} that is not a finite number")


def flags_of(mask: Any, actions: Actions) -> Array | bool:
    try:
        return True if mask is None else actions.flags(mask)
    except ValueError as error:
        raise RunError(f"the environment's action mask does not fit: {error}") from None


def _is_finite(values: Array) -> bool:
    if values.dtype.names:
        return all(_is_finite(values[name]) for name in values.dtype.names)
    if values.dtype.char in "fd":  # NumPy's own check takes longer than many an environment's step
        return _all_finite(values.ravel())
    return values.dtype.kind != "f" or bool(np.isfinite(values).all())


@lean_kernel
def _all_finite(values: Array) -> bool:
    finite = True
    for i in range(len(values)):
        finite &= math.isfinite(values[i])
    return finite


def _number(reward: Any) -> float:
    if np.size(reward) != 1:
        raise RunError(
            f"the environment gave a reward of shape {np.shape(reward)}, and a reward is one number"
        )
    return float(np.asarray(reward).item())


class RecordedEnv:
    """One environment, and the recipe that brings it back to where it is: its episode's start and actions.

    An environment cannot be saved without pickle. But one that takes its chance from `np_random`, as
    Gymnasium asks, repeats itself. Actions are noted as numbers, which `decode` turns into the environment's.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], frame_skip: int, decode: Callable[[Any], Any] | None
    ) -> None:
        self.env, self.frame_skip, self.decode = env, frame_skip, decode
        self.metrics: dict[str, float] = {}  # the last value in this episode of each number in `info`

    def reset(self, seed: int | None = None) -> Any:
        if seed is None:
            self.generator_at_start: dict[str, Any] | None = _generator_state(self.env.np_random)
        else:
            self.seed, self.generator_at_start = seed, None
        self.actions: list[Any] = []
        self.episode_return, self.over = 0.0, False
        self.obs, self.info = self.env.reset(seed=seed)
        self.metrics = dict(numbers_in(self.info or {}))
        return self.obs

    def step(self, action: Any) -> tuple[float, bool, bool]:
        if len(self.actions) < LONGEST_REPLAY:
            self.actions.append(action)
        total, action = 0.0, self.decode(action) if self.decode else action
        for _ in range(self.frame_skip):
            self.obs, reward, terminated, truncated, self.info = self.env.step(action)
            total += float(reward) if isinstance(reward, float) else _number(reward)
            if self.info:
                self.metrics.update(numbers_in(self.info))
            if terminated or truncated:
                break
        self.episode_return, self.over = self.episode_return + total, bool(terminated or truncated)
        return total, bool(terminated), bool(truncated)

    def recipe(self) -> dict[str, Any]:
        start = {"seed": self.seed, "generator": self.generator_at_start}
        return start | {"actions": np.array(self.actions), "earned": self.episode_return, "over": self.over}

    def follow(self, recipe: dict[str, Any], choices: Callable[[Array], Any]) -> None:
        self.reset(recipe["seed"])
        if recipe["generator"] is not None:
            _set_generator_state(self.env.np_random, recipe["generator"])
            self.reset()
        for action in choices(recipe["actions"]):
            if self.over:
                raise StateLost
            self.step(action)
        if (self.episode_return, self.over) != (recipe["earned"], recipe["over"]):
            raise StateLost


def _generator_state(generator: Any) -> dict[str, Any]:
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return dict(generator.bit_generator.state) if isinstance(generator, np.random.Generator) else {}


def _set_generator_state(generator: Any, state: dict[str, Any]) -> None:
    if isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif state:
        generator.bit_generator.state = state


class SyncEnvs(OutsideEnvs):
    def __init__(
        self, envs: Sequence[gymnasium.Env[Any, Any]], spec: EnvSpec, interface: Interface | None = None
    ) -> None:
        super().__init__(
            interface or Interface.plain(envs[0].observation_space, envs[0].action_space), len(envs)
        )
        actions = self.interface.actions
        self.decode = (
            (lambda action: actions.outward(action[None])[0]) if is_composite(actions.outside) else None
        )
        self.singles = [RecordedEnv(env, spec.frame_skip, self.decode) for env in envs]
        self.fps = (envs[0].metadata.get("render_fps") or 30) / spec.frame_skip
        self.limit = spec.limit
        self.lengths = np.zeros(self.count, np.int64)
        self.flags = np.ones((self.count, sum(actions.choices)), np.bool_)  # the environments' own masks

    def reset(self, seeds: Sequence[int]) -> Array:
        self.lengths[:] = 0
        for single, seed in zip(self.singles, seeds, strict=True):
            single.reset(seed)
        return self._observe(np.ones(self.count, np.bool_))

    def step(self, actions: Array, active: Array) -> Step:
        choices, reward = self._choices(self.outward(actions)), np.zeros(self.count)
        terminated, truncated = np.zeros(self.count, np.bool_), np.zeros(self.count, np.bool_)
        for i in active.nonzero()[0].tolist():
            reward[i], terminated[i], truncated[i] = self.singles[i].step(choices[i])
        ended = apply_time_limit(self.lengths, active, terminated, truncated, self.limit)
        moved = active & ~terminated if self.interface.mask_source else None
        return Step(self._observe(moved, ended, reward), reward, terminated, truncated, ended, active)

    def outward(self, actions: Array) -> Array:
        return actions.copy() if self.decode else self.interface.actions.outward(actions)

    def _choices(self, outward: Array) -> Any:
        """One for each environment. A lone choice is a plain int."""
        if self.decode or (outward.ndim == 1 and not isinstance(self.interface.actions.outside, Discrete)):
            return [outward[i, ...] for i in range(len(outward))]
        return outward.tolist() if outward.ndim == 1 else outward

    def restart(self, step: Step) -> Array:
        for i in step.ended.nonzero()[0]:
            self.singles[i].reset()
        return self._observe(step.ended)

    def metrics(self, index: int) -> dict[str, float]:
        return dict(self.singles[index].metrics)

    def render(self, index: int) -> Array | None:
        return frame_of(self.singles[index].env)

    def close(self) -> None:
        for single in self.singles:
            single.env.close()

    def state_dict(self) -> dict[str, Any]:
        recipes, obs = [single.recipe() for single in self.singles], self._observe()
        return {"recipes": recipes, "lengths": self.lengths, "obs": self.layout.flat(obs)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_names(("recipes", "lengths", "obs"), state)
        require_alike({"lengths": self.lengths}, {"lengths": state["lengths"]})
        for single, recipe in zip(self.singles, state["recipes"], strict=True):
            single.follow(recipe, self._choices)
        over = np.array([single.over for single in self.singles])
        if not np.array_equal(self.layout.flat(self._observe(~over, ~over)), state["obs"]):
            raise StateLost
        self.lengths[:] = state["lengths"]

    def _observe(
        self, moved: Array | None = None, ended: Array | None = None, reward: Array = NO_REWARD
    ) -> Array:
        """`moved` marks the environments whose masks are to be read again."""
        masks = None
        if self.interface.mask_source:
            if moved is not None:
                self._read_masks(moved, ended)
            masks = self.interface.actions.masks(self.flags)
        obs = self.interface.observations.batch([single.obs for single in self.singles], masks)
        refuse_nan(obs, reward)
        return obs

    def _read_masks(self, moved: Array, ended: Array | None) -> None:
        actions, source = self.interface.actions, self.interface.mask_source
        assert source
        for i in moved.nonzero()[0].tolist():
            single = self.singles[i]
            self.flags[i] = flags_of(mask_of(single.env, single.obs, single.info, source), actions)
        stuck = ~actions.allows_something(self.flags)
        if (stuck if ended is None else stuck & ~ended).any():
            raise RunError(
                "the environment's action mask allows nothing, in an episode that goes on. "
                "End the episode there, or allow an action that passes"
            )
        self.flags[stuck] = True
