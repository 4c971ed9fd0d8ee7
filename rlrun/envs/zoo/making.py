"""Makes one PettingZoo environment, and plays it before a run."""

import contextlib
import importlib
import inspect
import itertools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space

from rlrun.arguments import built, prepared
from rlrun.envs.copies import Copy, Maker
from rlrun.envs.gym.trial import Facts, Trial, Views
from rlrun.envs.zoo.parallel import still_playing
from rlrun.errors import UserError, needing, suggest
from rlrun.importing import import_for_id


def source_of(env_id: str) -> Callable[..., Any]:
    with needing("PettingZoo", "pettingzoo"):
        import pettingzoo
    with contextlib.suppress(ImportError):
        importlib.import_module("mpe2")  # which registers its environments
    module, _, name = env_id.rpartition(":")
    if module:
        found = getattr(import_for_id(env_id), name, None)
        # A stored config may name rlrun's modules without permission, so from those only an environment is
        # called.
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
    raise UserError(f"env.id={env_id} is not a PettingZoo id. {hint}")


def maker_of(env_id: str, options: Mapping[str, Any], copy_option: str | None) -> "ZooMaker":
    source = source_of(env_id)
    receiver: Any = source
    name = getattr(getattr(source, "__self__", None), "entry_point", env_id)  # as it was registered
    if not isinstance(name, str):
        receiver, module = name, inspect.getmodule(name)
    elif module := import_for_id(name):
        receiver = getattr(module, name.rpartition(":")[2], None)
    # By PettingZoo's custom, a module's `env` and `parallel_env` pass their arguments on to its `raw_env`.
    arguments = prepared(options, "env.options", receiver, getattr(module, "raw_env", None))
    return ZooMaker(f"env.id={env_id}", source, arguments, copy_option)


def _registered(name: str, registry: dict[str, Any]) -> str | None:
    """The id that `name` stands for: it may be written as a module, and may leave out its family."""
    tail = re.sub(r"_v(\d+)$", r"-v\1", re.sub(r"^(pettingzoo\.|mpe2[./])", "", name).replace(".", "/"))
    return next((known for known in registry if known == name or f"/{known}".endswith(f"/{tail}")), None)


@dataclass(frozen=True)
class ZooMaker(Maker):
    def make(self, options: Mapping[str, Any], drawn: bool = False) -> Any:
        from pettingzoo import AECEnv, ParallelEnv

        arguments = built(options)
        try:
            env = self.source(**arguments)
        except (ImportError, TypeError, AssertionError, ValueError) as error:
            raise self.cannot_be_made(options, error) from None
        if not isinstance(env, AECEnv | ParallelEnv):
            raise UserError(
                f"{self.setting} gave a {type(env).__name__}, and not a ParallelEnv or an AECEnv."
            )
        if not drawn or "rgb_array" not in getattr(env, "metadata", {}).get("render_modes", ()):
            return env
        env.close()
        del env  # some free their port only when they are dropped
        try:
            return self.source(**built({**options, "render_mode": "rgb_array"}))
        except TypeError:  # it lists the mode, and has no way to be asked for it
            return self.source(**built(options))


def _space_of(value: Any) -> Space[Any]:
    if isinstance(value, Mapping):
        return Dict({key: _space_of(each) for key, each in value.items()})
    return Box(-np.inf, np.inf, np.shape(value), np.float64)


class ZooTrial(Trial):
    """The trial of a PettingZoo environment. Like a run, it seeds every episode, unless seeds rewind it."""

    def __init__(self, env: Copy, setting: str) -> None:
        if not (names := getattr(env, "possible_agents", None)):
            raise UserError(
                "env: rlrun needs to know the players beforehand. List them in `possible_agents`."
            )
        spaces = (
            {name: space(name) for name in names} for space in (env.observation_space, env.action_space)
        )
        super().__init__(env, Facts(next(spaces), next(spaces), takes_turns=hasattr(env, "agent_iter")))
        self.seeds = itertools.count()

    def team_state(self) -> tuple[Space[Any], Any] | None:
        self.reset(0, 0)
        if not callable(getattr(self.env, "state", None)):  # many keep their own variables under that name
            return None
        try:
            state = self.env.state()
        except NotImplementedError:  # as PettingZoo's base classes do
            return None
        except Exception as error:
            raise UserError(f"env: a central critic reads state(), which raised {error!r}.") from None
        declared = getattr(self.env, "state_space", None)
        space = declared() if callable(declared) else declared
        return None if state is None else (space if isinstance(space, Space) else _space_of(state), state)

    def _reset(self, seed: int | None) -> Views:
        if seed is not None:
            self.seeds = itertools.count(100 * seed)
        return self._first_views(self.env.reset(seed=next(self.seeds)))

    def _move_on(self) -> Views:
        return self._reset(0) if self.facts.takes_turns else self._first_views(self.env.reset())

    def _first_views(self, outcome: Any) -> Views:
        if self.facts.takes_turns:
            return self._mover()
        obs, infos = outcome
        return {name: (obs[name], infos.get(name)) for name in self.env.agents}

    def _step(self, actions: dict[Any, Any]) -> tuple[Views, Any]:
        env = self.env
        if self.facts.takes_turns:
            env.step(*actions.values())
            rewards = dict(env.rewards)
            return self._mover(), rewards
        out = {name: self.choosers[name].choose(None) for name in env.agents if name not in actions}
        obs, rewards, terminated, truncated, infos = env.step(
            {name: (actions | out)[name] for name in env.agents}
        )
        return {
            name: (obs[name], infos.get(name)) for name in still_playing(env, terminated, truncated)
        }, rewards

    def _mover(self) -> Views:
        env = self.env
        for _ in self.facts.action_spaces:
            if not (playing := still_playing(env, env.terminations, env.truncations)):
                break
            if (name := env.agent_selection) in playing:
                return {name: (env.observe(name), env.infos[name])}
            env.step(None)
        return {}
