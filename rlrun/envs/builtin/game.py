"""Our compiled games as environments."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field

from rlrun.arguments import parse_own
from rlrun.compiler.jit import Array
from rlrun.config.types import Int, Real
from rlrun.envs.base import Envs, Simulator, Step, apply_time_limit
from rlrun.envs.builtin.batch import Batch
from rlrun.envs.builtin.methods import methods_of
from rlrun.envs.layout import number_space
from rlrun.envs.ple.conventions import padded_actions, refuse_unknown_rewards
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import MOST_ENVS, MOST_OUTSIDE_ENVS, ON_PIXELS, EnvSpec, Purpose
from rlrun.errors import UserError, suggest
from rlrun.games.game import Game, Runner
from rlrun.games.screen import Screen
from rlrun.importing import import_class


@dataclass(frozen=True, kw_only=True)
class GameSpec(EnvSpec):
    """The settings of a built-in game.

    The defaults are for `gymnasium.make`, which reads no config file. A test checks that they match
    conf/env/.
    """

    game: str
    backend: Literal["native", "ple"] = "native"
    obs: str = "features"
    num_steps: Annotated[Int, Field(ge=1, le=1000)] = 1
    fps: Annotated[Int, Field(ge=1, le=1000)] = 30
    legacy: bool = False
    ale_actions: bool = False
    pixels: Annotated[Screen, ON_PIXELS] = field(default_factory=Screen)
    options: dict[str, Any] = field(default_factory=dict)
    rewards: dict[str, Real] = field(default_factory=dict)

    @property
    def runner(self) -> Runner:
        return Runner(self.fps, self.legacy, self.rewards)

    @functools.cached_property
    def instance(self) -> Game:
        """The game with its options, checked against the other settings."""
        game = parse_own(import_class(self.game, "env.game", Game), self.options, "env.options")
        refuse_unknown_rewards(self.rewards, game.rewards)
        views = [*game.views(), *(["state"] if game.raw_size() else []), "pixels"]
        if self.obs not in views:
            raise UserError(f"env.obs={self.obs} is not a choice for this game. {suggest(self.obs, views)}")
        try:
            game.rules(self.runner)
        except ValueError as error:
            raise UserError(f"env: {error}.") from None
        return game

    @property
    def action_names(self) -> tuple[str, ...]:
        return padded_actions(tuple(self.instance.actions), self.ale_actions)

    def spaces(self) -> tuple[Box, Discrete]:
        game = self.instance
        actions = Discrete(len(self.action_names))
        if self.obs == "pixels":
            return Box(0, 255, self.pixels.shape(game.height, game.width), np.uint8), actions
        size = game.raw_size() if self.obs == "state" else game.views()[self.obs].size
        return number_space(size), actions

    def filled_in(self) -> Self:
        own_limit = max(self.instance.max_frames // (self.frame_skip * self.num_steps), 1)
        return replace(
            self,
            max_episode_steps=self.max_episode_steps or own_limit,
            frame_stack=self.frame_stack or (4 if self.obs == "pixels" else 1),
        )

    @property
    def eval_width(self) -> int:
        return 128 if self.backend == "native" and self.obs != "pixels" else 20

    @property
    def most_envs(self) -> int:
        return MOST_ENVS if self.backend == "native" else MOST_OUTSIDE_ENVS

    def make(self, count: int, purpose: Purpose) -> Envs:
        if self.backend == "native":
            return GameEnvs(self, count)
        from rlrun.envs.ple import backend, spec  # these import pygame

        recipe = backend.original_recipe(
            self.game, self.instance, self.runner, self.frame_skip, self.num_steps
        )
        backend.require_start(recipe, self.options)
        sight = self.pixels if self.obs == "pixels" else backend.reader(self.instance, self.runner, self.obs)
        return spec.batch_of(lambda: spec.PleEnv(recipe, self.spaces(), sight), count, self)


class GameEnvs(Envs):
    stored = {"states": "states", "streams": "streams", "lengths": "lengths"}

    def __init__(self, spec: GameSpec, count: int) -> None:
        self.spec, self.count = spec, count
        self.spaces = Spaces.of(*spec.spaces())
        self.fps = spec.fps / (spec.frame_skip * spec.num_steps)
        self.batch = Batch(spec.instance, spec.runner, count)
        self.states, self.streams = self.batch.states, self.batch.streams
        self.lengths = np.zeros(count, np.int64)
        self._observe = self.batch.observer(spec.obs, spec.pixels)
        self._blank = functools.partial(np.empty, (count, *self.obs_space.shape), self.obs_space.dtype)

    def reset(self, seeds: Sequence[int]) -> Array:
        self.batch.seed(seeds)
        self.lengths[:] = 0
        self._observe(np.ones(self.count, np.bool_), obs := self._blank())
        return obs

    def step(self, actions: Array, active: Array) -> Step:
        spec = self.spec
        reward, terminated = self.batch.press(active, actions, spec.frame_skip, spec.num_steps)
        self._observe(active, obs := self._blank())
        truncated = np.zeros(self.count, np.bool_)
        ended = apply_time_limit(self.lengths, active, terminated, truncated, spec.limit)
        return Step(obs, reward, terminated, truncated, ended, active)

    def restart(self, step: Step) -> Array:
        self.batch.restart(step.ended)
        self.lengths[step.ended] = 0
        self._observe(step.ended, obs := step.obs.copy())
        return obs

    def metrics(self, index: int) -> dict[str, float]:
        return {name: float(self.states[key][index]) for name, key in self.batch.game.figures.items()}

    def simulator(self) -> Simulator | None:
        if (spec := self.spec).obs == "pixels":
            return None
        methods = methods_of(self.batch, spec.obs, spec.frame_skip, spec.num_steps)
        return Simulator.of(self.states, lengths=self.lengths, limit=spec.limit, **methods)

    def metrics_of(self, states: Array) -> list[dict[str, float]]:
        records = states.view(self.states.dtype)[:, 0]
        columns = {name: records[key].astype(float).tolist() for name, key in self.batch.game.figures.items()}
        return [{name: values[i] for name, values in columns.items()} for i in range(len(records))]

    def readings(self) -> dict[str, Array]:
        """Every game's metrics so far, by name. `state` holds the raw state vectors, if the game has them."""
        game = self.batch.game
        readings: dict[str, Array] = {
            name: self.states[key].astype(np.float64) for name, key in game.figures.items()
        }
        if size := game.raw_size():
            readings["state"] = raw = np.empty((self.count, size), np.float32)
            self.batch.observer("state", self.spec.pixels)(np.ones(self.count, np.bool_), raw)
        return readings

    def render(self, index: int) -> Array:
        return self.batch.render(index)
