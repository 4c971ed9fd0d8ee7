"""The small worlds as environments: a compiled batch for training, and Gymnasium's interface for others."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from numba import types

from rlrun.arguments import parse_own
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Streams, make_streams, uniform
from rlrun.compiler.structs import Doubles, Flags, Indices, Matrix, Struct, method
from rlrun.config.types import Discount
from rlrun.envs.base import Envs, Simulator, Step, apply_time_limit
from rlrun.envs.builtin.world_evaluator import WorldEvaluator
from rlrun.envs.exact import Model, model_of
from rlrun.envs.onehot import OneHotSpace
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import EnvSpec, Purpose
from rlrun.errors import UserError, suggest
from rlrun.games.maps import BUILT_IN
from rlrun.games.world import World
from rlrun.importing import import_class


@dataclass(frozen=True, kw_only=True)
class WorldSpec(EnvSpec):
    """The settings of a small world.

    The defaults are for `gymnasium.make`, which reads no config file. A test checks that they match
    conf/env/.
    """

    game: str
    obs: str = "onehot"
    discount: Discount = 0.99
    options: dict[str, Any] = field(default_factory=dict)

    exact, presets_by_obs = True, False

    @functools.cached_property
    def world(self) -> World:
        world = parse_own(import_class(self.game, "env.game", World), self.options, "env.options")
        if self.obs not in world.encodings:
            hint = suggest(self.obs, world.encodings)
            raise UserError(f"env.obs={self.obs} is not a choice for this world. {hint}")
        self.refuse_frames("in this world a step is one move")
        return world

    @functools.cached_property
    def model(self) -> Model:
        return model_of(self.world)

    def filled_in(self) -> Self:
        world, options = self.world, dict(self.options)
        if str(options.get("map", "small")) not in BUILT_IN:
            options["map"] = list(world.rows)  # so that a checkpoint needs no other file
        return replace(
            self,
            options=options,
            max_episode_steps=self.max_episode_steps or world.limit,
            frame_stack=self.frame_stack or 1,
        )

    @property
    def eval_width(self) -> int:
        return 128

    def make(self, count: int, purpose: Purpose) -> "WorldEnvs":
        return WorldEnvs(self, count)


Table = Annotated[Array, types.float64[:, :, ::1]]  # by state, action and outcome


class WorldEnvs(Struct, Envs):
    prob: Table
    reward: Table
    next_state: Annotated[Array, types.int64[:, :, ::1]]
    ends: Annotated[Array, types.boolean[:, :, ::1]]
    first: int
    observations: Matrix
    states: Indices
    streams: Streams
    visits: Annotated[Array, types.int64[:, ::1]]
    stored = {"states": "states", "streams": "streams", "lengths": "lengths", "visits": "visits"}
    fps = 5

    def __init__(self, spec: WorldSpec, count: int) -> None:
        self.spec, self.world, self.count = spec, spec.world, count
        self.observations, weights, offset = self.world.encoding(spec.obs)
        low, high = (np.full(len(weights), end) for end in (self.observations.min(), self.observations.max()))
        states = OneHotSpace(low, high, len(self.observations), weights, offset)
        self.spaces = Spaces.of(states, Discrete(len(self.world.actions)))
        self.prob, self.next_state, self.reward, self.ends = map(np.ascontiguousarray, spec.model)
        self.first = self.world.start
        self.states, self.lengths = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self.streams = make_streams(range(count))
        self.visits = np.zeros(spec.model.prob.shape[:2], np.int64)  # by state and action
        self.evaluator = WorldEvaluator(self.world, spec.model, spec.discount, self.observations, self.visits)

    @method
    def start(self, chosen: Flags) -> None:
        for i in range(len(chosen)):
            self.states[i] = self.first if chosen[i] else self.states[i]

    @method
    def move(self, active: Flags, actions: Indices, rewards: Doubles, terminated: Flags) -> None:
        prob, states = self.prob, self.states
        for i in range(len(states)):
            if not active[i]:
                continue
            s, a = states[i], actions[i]
            if not 0 <= a < prob.shape[1]:
                raise ValueError("This world has no such action.")
            k, left = 0, uniform(self.streams[i], 0.0, 1.0)
            while left >= prob[s, a, k] and k + 1 < prob.shape[2]:
                k, left = k + 1, left - prob[s, a, k]
            self.visits[s, a] += 1
            states[i], rewards[i], terminated[i] = (
                self.next_state[s, a, k],
                self.reward[s, a, k],
                self.ends[s, a, k],
            )

    @method
    def observe(self, chosen: Flags, obs: Matrix) -> None:
        for i in range(len(chosen)):
            for j in range(obs.shape[1] * chosen[i]):
                obs[i, j] = self.observations[self.states[i], j]

    def simulator(self) -> Simulator:
        kernels = {"start": self.start, "move": self.move, "observe": self.observe}
        return Simulator.of(self.states, lengths=self.lengths, limit=self.spec.limit, **kernels)

    def reset(self, seeds: Sequence[int]) -> Array:
        self.streams[:], self.states[:], self.lengths[:] = make_streams(seeds), self.world.start, 0
        return self.observations[self.states]

    def step(self, actions: Array, active: Array) -> Step:
        terminated, truncated = np.zeros(self.count, np.bool_), np.zeros(self.count, np.bool_)
        self.move(active, np.ascontiguousarray(actions, np.int64), reward := np.zeros(self.count), terminated)
        ended = apply_time_limit(self.lengths, active, terminated, truncated, self.spec.limit)
        return Step(self.observations.take(self.states, axis=0), reward, terminated, truncated, ended, active)

    def restart(self, step: Step) -> Array:
        self.states[step.ended] = self.world.start
        return self.observations[self.states]

    def model(self) -> Model:
        return self.spec.model

    def render(self, index: int) -> Array:
        return self.world.image(self.states[index])


class SingleWorld(gymnasium.Env[Any, Any]):
    """A small world as a Gymnasium environment. It keeps its own time limit, which can depend on options."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": WorldEnvs.fps}

    def __init__(
        self, game: str, obs: str = "onehot", render_mode: str | None = None, **options: Any
    ) -> None:
        self.envs = WorldSpec(num_envs=1, game=game, obs=obs, options=options).filled_in().make(1, "train")
        self.observation_space, self.action_space = self.envs.obs_space, self.envs.action_space
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        return self.envs.reset([int(self.np_random.integers(2**63))])[0], {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        step = self.envs.step(np.array([action], np.int64), np.ones(1, np.bool_))
        return step.obs[0], step.reward.item(), step.terminated.item(), step.truncated.item(), {}

    def render(self) -> Array | None:
        return self.envs.render(0) if self.render_mode else None
