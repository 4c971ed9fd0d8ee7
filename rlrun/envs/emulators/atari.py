"""Atari games, on ale-py's own vector environment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from rlrun.compiler.jit import Array
from rlrun.config.types import Fraction, Int
from rlrun.envs.base import Envs, StateLost, Step, apply_time_limit
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import EnvSpec, Purpose
from rlrun.errors import UserError, needing, suggest

HALF_AN_HOUR = 108_000  # frames


@dataclass(frozen=True, kw_only=True)
class AtariSpec(EnvSpec):
    id: str
    size: Annotated[Int, Field(ge=8, le=210)]
    noop_max: Annotated[Int, Field(ge=0, le=1000)]
    sticky: Fraction | None
    full_actions: bool

    def filled_in(self) -> Self:
        limit = self.max_episode_steps or HALF_AN_HOUR // self.frame_skip
        usual = 0.0 if self.id.lower().endswith("-v4") else 0.25  # those ids stand for no sticky actions
        return replace(
            self,
            sticky=usual if self.sticky is None else self.sticky,
            max_episode_steps=limit,
            frame_stack=self.frame_stack or 4,
        )

    @property
    def eval_width(self) -> int:
        return 10

    @property
    def most_envs(self) -> int:
        return 1024

    def make(self, count: int, purpose: Purpose) -> Envs:
        return AtariEnvs(self, count, purpose)

    def emulators(self, count: int, **screen: Any) -> Any:
        with needing("ale-py", "atari"):
            from ale_py import ALEInterface, LoggerMode, roms
            from ale_py.vector_env import AtariVectorEnv
        ALEInterface.setLoggerMode(LoggerMode.Error)
        by_letters = {rom.replace("_", ""): rom for rom in roms.get_all_rom_ids()}
        name = re.sub(r"^ale/|(noframeskip|deterministic)?-v\d+$|_", "", self.id.lower())
        if name not in by_letters:
            raise UserError(
                f"env.id={self.id} is not one of ale-py's games. {suggest(name, by_letters.values())}"
            )
        return AtariVectorEnv(
            by_letters[name],
            count,
            max_num_frames_per_episode=2**31 - 1,  # the time limit is ours to apply
            repeat_action_probability=self.sticky,
            full_action_space=self.full_actions,
            frameskip=self.frame_skip,
            noop_max=self.noop_max,
            stack_num=1,
            reward_clipping=False,
            **screen,
        )


class AtariEnvs(Envs):
    """A batch of Atari games. An episode is a whole game with all its lives, and rewards are its score."""

    def __init__(self, spec: AtariSpec, count: int, purpose: Purpose) -> None:
        self.spec, self.count, self.fps = spec, count, 60 / spec.frame_skip
        self.games = [spec.emulators(count, img_height=spec.size, img_width=spec.size)]
        if purpose == "video":  # ALE shows only the observation, so twins play the same moves in colour
            self.games.append(spec.emulators(count, img_height=210, img_width=160, grayscale=False))
        screen = Box(0, 255, (spec.size, spec.size), np.uint8)
        self.spaces = Spaces.of(screen, self.games[0].single_action_space)
        self.lengths, self.stepping = np.zeros(count, np.int64), False

    def reset(self, seeds: Sequence[int]) -> Array:
        self.lengths[:] = 0
        return self._shown([game.reset(seed=np.array(seeds)) for game in self.games])

    def send(self, actions: Array, active: Array) -> None:
        for game in self.games:  # all of them step, and what the inactive ones do is ignored
            game.send(actions.astype(np.int64))
        self.stepping = True

    def step(self, actions: Array, active: Array) -> Step:
        if not self.stepping:
            self.send(actions, active)
        results, self.stepping = [game.recv() for game in self.games], False
        reward, terminated = results[0][1].astype(np.float64), results[0][2] & active
        truncated, limit = np.zeros(self.count, np.bool_), self.spec.limit
        ended = apply_time_limit(self.lengths, active, terminated, truncated, limit)
        return Step(self._shown(results), reward, terminated, truncated, ended, active)

    def restart(self, step: Step) -> Array:
        return self._shown([game.reset(options={"reset_mask": step.ended}) for game in self.games])

    def render(self, index: int) -> Array:
        return self.screens[index]

    def close(self) -> None:
        self.games = []

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise StateLost

    def _shown(self, results: list[Any]) -> Array:
        self.screens = results[-1][0][:, 0]
        return results[0][0][:, 0]
