"""Composes a run's config from groups, a preset and what the user typed, each winning over the one before."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import yaml
from gymnasium.spaces import Box, Discrete

from rlrun.agents.base import Agent
from rlrun.config.check import Config, check, env_spec, task_for
from rlrun.config.fit import Mismatch, Task, obstacle
from rlrun.config.library import BY_NAME, GROUPS, Library
from rlrun.config.overrides import changed, flattened, parse_overrides, refuse_sweep
from rlrun.config.user_files import BUILT_IN
from rlrun.envs.spaces import is_picture
from rlrun.errors import UserError
from rlrun.settings import import_class

EMULATED = ("atari", "retro", "doom", "mario")  # each has one preset that serves all its games


def compose(words: Sequence[str], library: Library | None = None) -> Config:
    library = library or Library()
    with library.naming_files(words):
        return _compose(words, library)


def _compose(words: Sequence[str], library: Library) -> Config:
    overrides, typed = for_hydra(words, library)
    values = library.values(overrides)

    # Which network and preset suit the run depends on the environment, so the config is composed again.
    suited = "cnn" if is_picture(task_for(env_spec(values["env"])).obs_space) else "mlp"
    more = (
        ["network=cnn"]
        if suited == "cnn" and "network" not in typed and values["network"]["name"] == "mlp"
        else []
    )
    preset, untuned = typed.get("preset", values["preset"]), flattened(values)
    if preset := find_preset(values, library) if preset == BY_NAME else preset:
        library.require("preset", preset)
        more.append(f"preset@_global_={preset}")
    if more:
        # A preset tunes the network that suits the observation. It says nothing about another one.
        other_network = {"network": values["network"]} if typed.get("network", suited) != suited else {}
        values = _with_preset(more, overrides, values, typed, library) | other_network
    if any(line.startswith("++schedule.epsilon") for line in overrides):  # what is typed takes effect
        values = _with_epsilon(values, overrides)

    try:
        config = check({key: value for key, value in values.items() if key != "sweep"} | {"preset": preset})
    except Mismatch as error:
        able = able_agents(agent_classes(library), error.task)
        raise UserError(f"{error} Agents that can: {', '.join(able)}.") from None
    notes = [
        f"{place}: the preset sets {key}={value}, in place of {untuned[key]}. To drop it, add '~preset'."
        for key, value in flattened(values).items()
        if preset and untuned.get(key, value) != value and (place := library.place_outside_presets(key))
    ]
    return replace(config, notes=tuple(notes))


def _with_preset(
    more: list[str], overrides: list[str], plain: dict[str, Any], typed: dict[str, Any], library: Library
) -> dict[str, Any]:
    """A preset can name an exploration rule and tune it. It says nothing about another rule that is typed."""
    values = library.values([*more, *overrides])
    if (rule := values["explore"]["name"]) == plain["explore"]["name"]:
        return values
    if "explore" in typed:
        return values | {"explore": plain["explore"]}
    library.require("explore", rule)
    return library.values([f"explore={rule}", *more, *overrides])


def _with_epsilon(values: dict[str, Any], overrides: list[str]) -> dict[str, Any]:
    decided = any(line.startswith("++explore.with_epsilon=") for line in overrides)
    if decided or "with_epsilon" not in values["explore"]:
        return values
    return changed(values, {"explore.with_epsilon": True})


def for_hydra(words: Sequence[str], library: Library) -> tuple[list[str], dict[str, Any]]:
    """Returns the overrides to compose with, and the group choices among them. The preset is left out."""
    overrides, typed = [], {}
    for override in parse_overrides(words):
        refuse_sweep(override)
        key, line = override.key_or_group, str(override.input_line)
        value = None if override.is_delete() else override.value()
        if re.match(r"sweep(\.|$)|hydra[./]launcher", key):
            raise UserError(f"{line} is a setting of sweeps. Add -m.")
        if re.match(r"hydra[./](?!searchpath)", key):
            raise UserError(
                f"{line}: a run does not use Hydra's own settings. Its files go under output_dir=PATH."
            )
        if key in GROUPS and not isinstance(value, dict):
            if value is not None or key not in ("preset", "schedule"):
                library.require(key, value)
            typed[key] = value
        elif override.is_delete() or (library.is_group(key) and key not in GROUPS):
            overrides.append(line)
        else:
            # Hydra would refuse a new key and advise "+", which then lets a typo through. Here every key
            # gets through, to be judged by the schemas.
            overrides.append("++" + line.lstrip("+"))
    choices = [f"{group}={name}" for group, name in typed.items() if group != "preset" and name is not None]
    return [*choices, *overrides], typed


def find_preset(values: dict[str, Any], library: Library) -> str | None:
    return next((name for name in preset_names(values) if name in library.options("preset")), None)


def preset_names(values: dict[str, Any]) -> list[str]:
    """<agent>_<env>, followed by the observation unless that is the usual one or the game's raw numbers."""
    env, agent = values["env"], values["agent"]["name"]
    names = [env["name"]]
    if "id" in env and (BUILT_IN / "env" / f"{env['name']}.yaml").is_file():
        # An outside id has presets of its own, and shares those of the environment that names it.
        emulated = env["name"] in EMULATED
        family = env["name"] if emulated else "pettingzoo" if "PettingZoo" in env["_target_"] else "gym"
        by_id = f"{family}_" + re.sub(r"[^\w.-]", "_", str(env["id"]).rpartition(":")[2])
        named = [family] if emulated else _named_gym_envs(env["id"])
        names = [env["name"], by_id] if env["name"] in named and not emulated else [by_id, *named]
    obs = env.get("obs", "features")
    suffixes = [] if obs in ("features", "state", "onehot") else [f"_{obs}"]
    if not suffixes or "discount" in env:  # a small world's encodings can share a preset
        suffixes.append("")
    return [f"{agent}_{name}{suffix}" for name in names for suffix in suffixes]


def _named_gym_envs(gym_id: str) -> list[str]:
    texts = {path.stem: path.read_text(encoding="utf-8") for path in (BUILT_IN / "env").glob("*.yaml")}
    return [
        name for name, text in texts.items() if gym_id in text and yaml.safe_load(text).get("id") == gym_id
    ]


def agent_classes(library: Library) -> dict[str, type[Agent]]:
    """Every agent whose file is sound."""
    classes = {}
    for name in library.options("agent"):
        with contextlib.suppress(UserError):
            target = library.values([f"agent={name}"])["agent"].get("_target_")
            classes[name] = import_class(target, "agent._target_", Agent)
    return classes


def able_agents(agents: dict[str, type[Agent]], task: Task) -> list[str]:
    return [name for name, agent in agents.items() if not obstacle(agent, task)]


def env_task(name: str, library: Library) -> Task | None:
    """None if the environment needs more settings, or an extra."""
    if name in EMULATED:  # known without starting one
        return Task(Box(0, 255, (4, 84, 84), np.uint8), Discrete(2))
    try:
        return task_for(env_spec(library.values([f"env={name}"])["env"]))
    except UserError:
        return None
