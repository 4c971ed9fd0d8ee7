"""Any PettingZoo environment, parallel or turn-based, by its id."""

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
from rlrun.envs.spec import OutsideSpec, Purpose, Workers
from rlrun.envs.turns import SeatedEnvs
from rlrun.envs.zoo.aec import AECGames, interface_of
from rlrun.envs.zoo.parallel import MultiAgentEnv, MultiAgentEnvs
from rlrun.errors import UserError, needing, suggest
from rlrun.settings import Int, import_for_id


@dataclass(frozen=True, kw_only=True)
class PettingZooSpec(OutsideSpec):
    id: str
    picture_size: Annotated[Int, Field(ge=4, le=256)] = 32
    workers: Workers = 0
    legacy: bool = True  # the default is for configs that were stored without it
    options: dict[str, Any] = field(default_factory=dict)

    def filled_in(self) -> Self:
        return replace(self, frame_stack=self.frame_stack or 1)

    @property
    def small_images_get_small_kernels(self) -> bool:
        return True

    def make(self, count: int, purpose: Purpose) -> Envs:
        if self._takes_turns:
            return self._seated(count, purpose)

        def make(count: int) -> Envs:
            envs = [MultiAgentEnv(self._one(purpose), self.picture_size, self.legacy) for _ in range(count)]
            return MultiAgentEnvs(envs, self)

        return (
            WorkerEnvs(make, count, self.workers)
            if self.workers and purpose in ("train", "eval")
            else make(count)
        )

    def _seated(self, count: int, purpose: Purpose) -> SeatedEnvs:
        self.refuse_frames("a step of a turn-based game is one move", ("frame_skip", "frame_stack"))
        if self.workers:
            raise UserError(
                f"env.workers={self.workers}: turn-based games are played in the run's own process. Use 0."
            )
        envs = [self._one(purpose) for _ in range(count)]
        return SeatedEnvs(AECGames(envs, interface_of(envs[0], self.takes)), self.limit, purpose == "video")

    @functools.cached_property
    def _takes_turns(self) -> bool:
        with contextlib.closing(self._one("check")) as env:
            return hasattr(env, "agent_iter")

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
        for registry in pettingzoo.parallel_registry, pettingzoo.aec_registry:  # most are in both
            if registered := _registered(name, registry):
                return registry[registered].make
        hint = suggest(
            name,
            {*pettingzoo.parallel_registry, *pettingzoo.aec_registry},
            "The mpe ones need `pip install mpe2`.",
        )
        raise UserError(f"env.id={self.id} is not a PettingZoo id. {hint}")

    def _one(self, purpose: Purpose) -> Any:
        make = self._maker
        from pettingzoo import AECEnv, ParallelEnv

        try:
            env = make(**self.options)
        except (ImportError, TypeError, AssertionError, ValueError) as error:
            given = f" with env.options={self.options}" if self.options else ""
            raise UserError(f"env.id={self.id} cannot be made{given}: {error}") from None
        if not isinstance(env, AECEnv | ParallelEnv):
            raise UserError(
                f"env.id={self.id} gave a {type(env).__name__}, and not a ParallelEnv or an AECEnv."
            )
        if purpose != "video" or "rgb_array" not in getattr(env, "metadata", {}).get("render_modes", ()):
            return env
        env.close()
        try:
            return make(**self.options | {"render_mode": "rgb_array"})
        except TypeError:  # it lists the mode, and has no way to be asked for it
            return make(**self.options)


def _registered(name: str, registry: dict[str, Any]) -> str | None:
    """The id that `name` stands for: it may be written as a module, and may leave out its family."""
    tail = re.sub(r"_v(\d+)$", r"-v\1", re.sub(r"^(pettingzoo\.|mpe2[./])", "", name).replace(".", "/"))
    return next((known for known in registry if known == name or f"/{known}".endswith(f"/{tail}")), None)
