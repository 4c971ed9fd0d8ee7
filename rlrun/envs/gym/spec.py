"""Any Gymnasium environment, by its id."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any, Self

import gymnasium
from gymnasium.envs.registration import EnvSpec as Registration

from rlrun.envs.base import Envs
from rlrun.envs.gym.compiled import COMPILED
from rlrun.envs.gym.sync import SyncEnvs
from rlrun.envs.gym.vector import VectorEnvs
from rlrun.envs.spec import MOST_OUTSIDE_ENVS, EnvSpec, Purpose
from rlrun.errors import UserError, suggest
from rlrun.settings import import_for_id


@dataclass(frozen=True, kw_only=True)
class GymSpec(EnvSpec):
    id: str
    vectorised: bool = True
    compiled: bool = True
    flatten: bool | None = True  # the default is that of configs that were stored without this key
    options: dict[str, Any] = field(default_factory=dict)

    @functools.cached_property
    def registration(self) -> Registration:
        import_for_id(self.id)
        name = self.id.rpartition(":")[2]
        if name not in gymnasium.registry:
            raise UserError(f"env.id={self.id} is not a Gymnasium id. {suggest(name, gymnasium.registry)}")
        return gymnasium.registry[name]

    def filled_in(self) -> Self:
        frames = self.registration.max_episode_steps
        own_limit = frames and max(frames // self.frame_skip, 1)
        return replace(
            self, max_episode_steps=self.max_episode_steps or own_limit, frame_stack=self.frame_stack or 1
        )

    def for_agent(self, structured: bool) -> Self:
        return replace(self, flatten=self.flatten or not structured)

    @property
    def most_envs(self) -> int:
        return MOST_OUTSIDE_ENVS

    def make(self, count: int, purpose: Purpose) -> Envs:
        # Evaluation seeds each episode apart, and frame skip stops at an end: both need single ones.
        batched = purpose == "train" and self.vectorised and self.frame_skip == 1
        if batched and self.compiled and self.id in COMPILED and not self.options:
            return COMPILED[self.id](count, self.max_episode_steps)
        limit: dict[str, Any] = (
            {"max_episode_steps": self.max_episode_steps} if self.max_episode_steps else {}
        )
        try:
            if batched and self.registration.vector_entry_point:
                return VectorEnvs(
                    gymnasium.make_vec(self.registration, count, **limit, **self.options), bool(self.flatten)
                )
            return SyncEnvs([self._single(purpose) for _ in range(count)], self, bool(self.flatten))
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            given = f" with env.options={self.options}" if self.options else ""
            raise UserError(
                f"env.id={self.id} cannot be made{given}: {str(error).split(' was raised')[0]}"
            ) from None

    def _single(self, purpose: Purpose) -> gymnasium.Env[Any, Any]:
        # The time limit is ours to apply.
        env = gymnasium.make(self.registration, max_episode_steps=-1, **self.options)
        if purpose != "video" or "rgb_array" not in env.metadata.get("render_modes", ()):
            return env
        env.close()
        options: dict[str, Any] = self.options | {"render_mode": "rgb_array"}
        return gymnasium.make(self.registration, max_episode_steps=-1, **options)
