"""Any parallel PettingZoo environment, by its id."""

import contextlib
import functools
import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

from pydantic import Field

from rlrun.envs.base import Envs
from rlrun.envs.gym.workers import WorkerEnvs
from rlrun.envs.spec import MOST_OUTSIDE_ENVS, EnvSpec, Purpose, Workers
from rlrun.envs.zoo.parallel import MultiAgentEnv, MultiAgentEnvs
from rlrun.errors import UserError, needing, suggest
from rlrun.settings import Int, import_for_id

SUPPORTED = "rlrun takes PettingZoo's parallel environments, in which all players move at once"


@dataclass(frozen=True, kw_only=True)
class PettingZooSpec(EnvSpec):
    id: str
    picture_size: Annotated[Int, Field(ge=4, le=256)] = 32
    workers: Workers = 0
    legacy: bool = True  # the default is for configs that were stored without it
    options: dict[str, Any] = field(default_factory=dict)

    def filled_in(self) -> Self:
        return replace(self, frame_stack=self.frame_stack or 1)

    @property
    def most_envs(self) -> int:
        return MOST_OUTSIDE_ENVS

    def make(self, count: int, purpose: Purpose) -> Envs:
        def make(count: int) -> Envs:
            envs = [MultiAgentEnv(self._one(purpose), self.picture_size, self.legacy) for _ in range(count)]
            return MultiAgentEnvs(envs, self)

        return (
            WorkerEnvs(make, count, self.workers)
            if self.workers and purpose in ("train", "eval")
            else make(count)
        )

    @functools.cached_property
    def _maker(self) -> Callable[..., Any]:
        with needing("PettingZoo", "pettingzoo"):
            import pettingzoo
        with contextlib.suppress(ImportError):
            importlib.import_module("mpe2")  # which registers its environments
        module, _, name = self.id.rpartition(":")
        if module:
            found = getattr(import_for_id(self.id), name, None)
            # A stored config may name rlrun's modules unasked, so of those only an environment is called.
            is_env = isinstance(found, type) and issubclass(found, pettingzoo.ParallelEnv)
            if callable(found) and (is_env or module.partition(".")[0] != "rlrun"):
                return found
        if registered := _registered(name, pettingzoo.parallel_registry):
            return pettingzoo.parallel_registry[registered].make
        if _registered(name, pettingzoo.aec_registry):
            raise self._turn_based()
        hint = suggest(name, pettingzoo.parallel_registry, "The mpe ones need `pip install mpe2`.")
        raise UserError(f"env.id={self.id} is not a PettingZoo id. {hint}")

    def _one(self, purpose: Purpose) -> Any:
        make = self._maker
        from pettingzoo import AECEnv, ParallelEnv

        try:
            env = make(**self.options)
        except (ImportError, TypeError, AssertionError, ValueError) as error:
            given = f" with env.options={self.options}" if self.options else ""
            raise UserError(f"env.id={self.id} cannot be made{given}: {error}") from None
        if isinstance(env, AECEnv):
            raise self._turn_based()
        if not isinstance(env, ParallelEnv):
            raise UserError(f"env.id={self.id} gave a {type(env).__name__}. {SUPPORTED}.")
        if purpose != "video" or "rgb_array" not in getattr(env, "metadata", {}).get("render_modes", ()):
            return env
        env.close()
        return make(**self.options | {"render_mode": "rgb_array"})

    def _turn_based(self) -> UserError:
        return UserError(f"env.id={self.id} is turn-based. {SUPPORTED}, such as sisl/pursuit-v6.")


def _registered(name: str, registry: dict[str, Any]) -> str | None:
    """The id that `name` stands for: it may be written as a module, and may leave out its family."""
    tail = re.sub(r"_v(\d+)$", r"-v\1", re.sub(r"^(pettingzoo\.|mpe2[./])", "", name).replace(".", "/"))
    return next((known for known in registry if known == name or f"/{known}".endswith(f"/{tail}")), None)
