"""Tennis as an environment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from gymnasium.spaces import Box

from rlrun.compiler.jit import Array
from rlrun.compiler.streams import make_streams
from rlrun.envs.base import Envs, Step, apply_time_limit
from rlrun.envs.multiagent import MultiAgentSpace, returns_by_player
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import EnvSpec, Purpose
from rlrun.games import tennis

KEYS = {"left": (-1, 0), "right": (1, 0), "jump": (0, 1), "noop": (0, 0)}


@dataclass(frozen=True, kw_only=True)
class TennisSpec(EnvSpec):
    action_names = tuple(KEYS)

    def filled_in(self) -> Self:
        self.refuse_frames("a step of tennis is five ticks")
        return replace(
            self, max_episode_steps=self.max_episode_steps or 1000, frame_stack=self.frame_stack or 3
        )

    @property
    def eval_width(self) -> int:
        return 128

    def make(self, count: int, purpose: Purpose) -> "TennisEnvs":
        return TennisEnvs(self, count)

    def from_key(self, key: int, obs: Array) -> Array:
        """Turns a person's key into both players' actions.

        The scripted player is their partner on the right.
        """
        actions = tennis.scripted_actions(obs)
        actions[:, 0] = KEYS[self.action_names[key]]
        return actions


class TennisEnvs(Envs):
    game = "tennis"
    fps = 1 / (tennis.TICKS * tennis.TICK)
    stored = {"courts": "courts", "streams": "streams", "lengths": "lengths"}

    def __init__(self, spec: TennisSpec, count: int) -> None:
        self.spec, self.count = spec, count
        self.spaces = Spaces.of(MultiAgentSpace(tennis.PLAYERS, tennis.FRAME), Box(-1, 1, (2,)))
        self.courts, self.streams = np.zeros(count, tennis.STATE), make_streams(range(count))
        self.lengths = np.zeros(count, np.int64)

    def reset(self, seeds: Sequence[int]) -> Array:
        self.streams[:], self.lengths[:] = make_streams(seeds), 0
        tennis.serve(self.courts, self.streams, np.ones(self.count, np.bool_))
        return tennis.observe(self.courts)

    def step(self, actions: Array, active: Array) -> Step:
        actions = np.asarray(actions, np.float32).reshape(self.count, 2, 2)  # the kernel checks no bounds
        reward, shares, terminated = tennis.play(self.courts, actions, active)
        truncated, limit = np.zeros(self.count, np.bool_), self.spec.limit
        ended = apply_time_limit(self.lengths, active, terminated, truncated, limit)
        return Step(tennis.observe(self.courts), reward, terminated, truncated, ended, active, shares)

    def restart(self, step: Step) -> Array:
        tennis.serve(self.courts, self.streams, step.ended)
        return tennis.observe(self.courts)

    def metrics(self, index: int) -> dict[str, float]:
        return returns_by_player(tennis.PLAYERS, self.courts["returns"][index])

    def render(self, index: int) -> Array:
        return tennis.image(self.courts[index])
