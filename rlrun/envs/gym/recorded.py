"""Wraps one Gymnasium environment to repeat actions, sum an episode's metrics, and replay it on a resume."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from rlrun.compiler.jit import Array
from rlrun.envs.base import StateLost
from rlrun.envs.copies import Copy
from rlrun.envs.gym.goals import Trail
from rlrun.envs.gym.info import numbers_in, with_sums
from rlrun.errors import RunError

LONGEST_REPLAY = 200_000  # steps of one episode that are remembered for resuming


def _number(reward: Any) -> float:
    if np.size(reward) != 1:
        raise RunError(
            f"the environment gave a reward of shape {np.shape(reward)}, and a reward is one number. "
            "Add a wrapper to env.wrappers that combines its parts"
        )
    return float(np.asarray(reward).item())


def _added(totals: dict[str, float], numbers: dict[str, float]) -> dict[str, float]:
    return totals | {name: totals.get(name, 0.0) + value for name, value in numbers.items()}


class RecordedEnv:
    """One environment, with the recipe that restores its state: its episode's start and its actions.

    An environment cannot be saved without pickle. But one that draws its randomness from `np_random`, as
    Gymnasium asks, repeats itself. Actions are stored as numbers, which `decode` turns into the
    environment's.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        frame_skip: int,
        frame_limit: int,
        decode: Callable[[Any], Any] | None,
        may_repeat: Callable[["RecordedEnv", Any], bool],
        trail: Trail | None = None,
    ) -> None:
        self.env, self.frame_skip, self.frame_limit = env, frame_skip, frame_limit
        self.decode, self.may_repeat, self.trail = decode, may_repeat, trail
        self.copy = env if isinstance(env, Copy) and env.generators else None  # if it has its own generators

    def reset(self, seed: int | None = None) -> Any:
        if seed is None:
            self.generator_at_start: dict[str, Any] | None = _generator_state(self.env.np_random)
        else:
            self.seed, self.generator_at_start = seed, None
        self.copy_at_start: dict[str, int] = (
            {"copy_seed": self.copy.next_seed} if self.copy and seed is None else {}
        )
        self.actions: list[Any] = []
        self.episode_return, self.frames, self.over, self.terminated = 0.0, 0, False, False
        self.obs, self.info = self.env.reset(seed=seed)
        self.last = numbers_in(self.info or {})  # each number in `info`, as it last was
        self.sums: dict[str, float] = {}
        self.given: dict[str, float] = {}  # in the latest step, summed over its frames as the reward is
        if self.trail:
            self.trail.begin(self.obs)
        return self.obs

    def step(self, action: Any) -> float:
        """Takes a step, and returns its reward."""
        if len(self.actions) < LONGEST_REPLAY:
            self.actions.append(action)
        total, action, sums = 0.0, self.decode(action) if self.decode else action, self.sums
        for frame in range(1, self.frame_skip + 1):
            self.obs, reward, terminated, truncated, self.info = self.env.step(action)
            total += float(reward) if isinstance(reward, float) else _number(reward)
            self.frames += 1
            numbers = numbers_in(self.info) if self.info else {}
            self.last.update(numbers)
            for name, value in numbers.items():
                sums[name] = sums.get(name, 0.0) + value
            self.given = numbers if frame == 1 else _added(self.given, numbers)
            self.over = bool(terminated or truncated or self.frames >= self.frame_limit)
            if self.over or (frame < self.frame_skip and not self.may_repeat(self, action)):
                break
        self.episode_return += total
        self.terminated = bool(terminated)
        if self.trail:
            self.trail.add(self.obs, total, self.terminated, self.info)
        return total

    def metrics(self) -> dict[str, float]:
        return with_sums(self.last, self.sums)

    def recipe(self) -> dict[str, Any]:
        start = {"seed": self.seed, "generator": self.generator_at_start} | self.copy_at_start
        return start | {"actions": np.array(self.actions), "earned": self.episode_return, "over": self.over}

    def follow(self, recipe: dict[str, Any], choices: Callable[[Array], Any]) -> None:
        self.reset(recipe["seed"])
        if recipe["generator"] is not None:
            _set_generator_state(self.env.np_random, recipe["generator"])
            if self.copy:
                self.copy.next_seed = recipe.get("copy_seed", 0)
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
