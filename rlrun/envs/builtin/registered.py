"""Our games as Gymnasium environments, for other libraries. The ids `rlrun/NAME-v0` make them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rlrun.compiler.jit import Array
from rlrun.compiler.streams import make_streams
from rlrun.config.parsing import parse
from rlrun.envs.base import Envs, Step
from rlrun.envs.builtin.game import GameEnvs, GameSpec
from rlrun.envs.ids import GAMES, class_path
from rlrun.envs.stack import Stacked
from rlrun.errors import UserError, suggest

Info = dict[str, Any]

# Any other keyword argument is one of the game's constructor options.
ENV_KEYS = ("obs", "frame_skip", "frame_stack", "ale_actions", "legacy", "fps", "num_steps", "rewards")


def game_spec(name: str, keywords: Mapping[str, Any]) -> GameSpec:
    """The settings that an id and its keyword arguments stand for."""
    if name not in GAMES:
        raise UserError(f"name={name} is not a game. {suggest(str(name), GAMES)}")
    entry, rest = GAMES[name], dict(keywords)
    values = {"game": class_path(name), "obs": entry.obs, "num_envs": 1}
    values |= {key: rest.pop(key) for key in ENV_KEYS if key in rest}
    sections = {key: rest.pop(key, None) or {} for key in ("pixels", "options")}
    for key, defaults in ("pixels", {"size": entry.pixel_size}), ("options", rest):
        if not isinstance(sections[key], Mapping):
            raise UserError(f"{key}={sections[key]} should be a dict.")
        sections[key] = {**defaults, **sections[key]}
    return parse(GameSpec, values | sections, "env.").filled_in()


def reward_range(spec: GameSpec) -> tuple[float, float]:
    """The least and the greatest entry of the reward table. A step that earns several may exceed them."""
    table = {**spec.instance.rewards, **spec.rewards}
    if table.keys() == {"tick"}:  # such a game works out its rewards by other means
        return -math.inf, math.inf
    return min(table.values()), max(table.values())


class VectorGame(VectorEnv[Any, Any, Any]):
    """Many games in one compiled batch. Each plays as a SingleGame with the same seed would."""

    metadata: Info = {"render_modes": ["rgb_array"], "autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        name: str,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise UserError(f"render_mode={render_mode} is not a choice. Use rgb_array.")
        if num_envs < 1:
            raise UserError(f"num_envs={num_envs} should be 1 or more.")
        limit = None if max_episode_steps == -1 else max_episode_steps  # -1 is Gymnasium's "no limit"
        spec = replace(game_spec(name, keywords), max_episode_steps=limit)
        self.envs: Envs = spec.build(num_envs, "train")
        self.num_envs, self.render_mode, self.mode = num_envs, render_mode, AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.mode, "render_fps": self.envs.fps}
        self.single_observation_space, self.single_action_space = self.envs.obs_space, self.envs.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.action_names, self.reward_range = spec.action_names, reward_range(spec)
        # Each episode takes its seed from its game's generator, as Gymnasium's own environments do.
        self.generators = [np.random.default_rng() for _ in range(num_envs)]
        self.obs: Array = np.zeros(0)  # until the first reset
        self.ended = np.zeros(num_envs, np.bool_)

    @property
    def games(self) -> GameEnvs:
        games = self.envs.inner if isinstance(self.envs, Stacked) else self.envs
        assert isinstance(games, GameEnvs)
        return games

    def get_action_meanings(self) -> list[str]:
        return [name.upper() for name in self.action_names]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs)), np.bool_)
        given: Any = [None] * self.num_envs if seed is None else seed
        given = range(given, given + self.num_envs) if np.ndim(given) == 0 else given
        if chosen.shape != (self.num_envs,) or len(given) != self.num_envs:
            raise ValueError(f"A reset_mask or a list of seeds needs {self.num_envs} entries.")
        if not len(self.obs) and not chosen.all():
            raise gymnasium.error.ResetNeeded("The first reset must take in every environment.")
        seeds = [self._episode_seed(i, given[i]) for i in chosen.nonzero()[0].tolist()]
        if not len(self.obs) or (seed is not None and chosen.all()):
            self.obs = self.envs.reset(seeds)
        else:
            self._restart(chosen, seeds)
        self.ended = self.ended & ~chosen
        return self.obs.copy(), self._info(chosen)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        if not len(self.obs):
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        actions = self._checked(actions)
        waiting = self.ended if self.mode == AutoresetMode.NEXT_STEP else np.zeros(self.num_envs, np.bool_)
        step = self.envs.step(actions, ~waiting)
        self.obs, self.ended, final = step.obs, step.ended, {}
        due = step.ended if self.mode == AutoresetMode.SAME_STEP else waiting
        if due.any():
            final = self._final(due) if self.mode == AutoresetMode.SAME_STEP else {}
            self._restart(due, [self._episode_seed(i, None) for i in due.nonzero()[0].tolist()])
        info = self._info(np.ones(self.num_envs, np.bool_)) | final
        return self.obs.copy(), step.reward, step.terminated, step.truncated, info

    def render(self) -> tuple[Array, ...] | None:
        return tuple(map(self.games.render, range(self.num_envs))) if self.render_mode else None

    def _checked(self, actions: Any) -> Array:
        actions, count = np.asarray(actions), len(self.action_names)
        whole = actions.shape == (self.num_envs,) and actions.dtype.kind in "iub"
        if not whole or actions.min() < 0 or actions.max() >= count:
            raise ValueError(f"Each game takes one whole number from 0 to {count - 1}, not {actions}.")
        return actions.astype(np.int64)

    def _episode_seed(self, index: int, seed: int | None) -> int:
        if seed is None:
            return int(self.generators[index].integers(2**63))
        self.generators[index] = seeding.np_random(int(seed))[0]
        return int(seed) % 2**64

    def _restart(self, chosen: Array, seeds: Sequence[int]) -> None:
        """Restarts the chosen games.

        Unlike a reset, it keeps the state that `legacy` carries between episodes.
        """
        self.games.streams[chosen] = make_streams(seeds)
        self.obs = self.envs.restart(
            Step(self.obs, np.zeros(len(chosen)), chosen, chosen & False, chosen, chosen)
        )

    def _info(self, chosen: Array) -> Info:
        """The games' metrics and raw numbers, each with the mask that Gymnasium puts beside it."""
        info = self.games.readings()
        for values in info.values():
            values[~chosen] = 0
        return info | {f"_{key}": chosen.copy() for key in info}

    def _final(self, ended: Array) -> Info:
        last = np.full(self.num_envs, None, object)
        for i in ended.nonzero()[0]:
            last[i] = self.obs[i].copy()
        return {"final_obs": last, "_final_obs": ended, "final_info": self._info(ended), "_final_info": ended}


class SingleGame(gymnasium.Env[Any, Any]):
    """One built-in game as a Gymnasium environment. `gymnasium.make` adds the time limit."""

    metadata: Info = {"render_modes": ["rgb_array"], "render_fps": 30}

    def __init__(self, name: str, render_mode: str | None = None, **keywords: Any) -> None:
        self.batch = batch = VectorGame(name, 1, None, AutoresetMode.DISABLED, render_mode, **keywords)
        self.observation_space, self.action_space = batch.single_observation_space, batch.single_action_space
        self.action_names, self.reward_range = batch.action_names, batch.reward_range
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": batch.envs.fps}

    def get_action_meanings(self) -> list[str]:
        return self.batch.get_action_meanings()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        self.batch.generators[0] = self.np_random
        obs, info = self.batch.reset(seed=seed)
        return obs[0], _first(info)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        obs, reward, terminated, _, info = self.batch.step(np.ravel(action))
        return obs[0], float(reward[0]), bool(terminated[0]), False, _first(info)

    def render(self) -> Array | None:
        return self.batch.envs.render(0) if self.render_mode else None


def _first(info: Info) -> Info:
    return {key: values[0] for key, values in info.items() if not key.startswith("_")}
