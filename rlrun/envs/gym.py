"""Any Gymnasium environment, by its id."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any, Self

import gymnasium
from gymnasium.envs.registration import EnvSpec as Registration

from rlrun.envs.base import MOST_OUTSIDE_ENVS, Envs, EnvSpec, Purpose
from rlrun.envs.cartpole import CartPoles
from rlrun.envs.singles import Singles
from rlrun.envs.vector import Vector
from rlrun.errors import UserError, suggest
from rlrun.settings import import_for_id


@dataclass(frozen=True, kw_only=True)
class GymSpec(EnvSpec):
    id: str
    vectorised: bool = True
    compiled: bool = True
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

    @property
    def most_envs(self) -> int:
        return MOST_OUTSIDE_ENVS

    def make(self, count: int, purpose: Purpose) -> Envs:
        # Evaluation seeds each episode apart, and frame skip stops at an end: both need single ones.
        batched = purpose == "train" and self.vectorised and self.frame_skip == 1
        if batched and self.compiled and self.id == "CartPole-v1" and not self.options:
            return CartPoles(count, self.max_episode_steps or 500)
        limit: dict[str, Any] = (
            {"max_episode_steps": self.max_episode_steps} if self.max_episode_steps else {}
        )
        try:
            if batched and self.registration.vector_entry_point:
                return Vector(gymnasium.make_vec(self.registration, count, **limit, **self.options))
            return Singles([self._single(purpose) for _ in range(count)], self)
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
