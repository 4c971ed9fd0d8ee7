"""Finds the files that a run uses automatically: its preset, and the defaults for a user's class."""

import contextlib
import dataclasses
import inspect
import re
from typing import Any

import yaml

from rlrun.config.layers import Layer, Merged, Rank, flattened, merge
from rlrun.config.library import BY_NAME, SECTIONS, Library
from rlrun.config.user_files import BUILT_IN
from rlrun.envs.gym.families import SUITES
from rlrun.envs.spec import EnvSpec
from rlrun.errors import UserError
from rlrun.importing import import_class, users_classes

EMULATED = ("atari", "retro", "doom", "mario")  # each has one preset that serves all its games
CHOOSABLE = ("network", "explore")


def preset_layers(layers: list[Layer], library: Library) -> tuple[str | None, list[Layer]]:
    """The run's preset and its layers, without the keys that another schedule or a derived agent sets."""
    values = library.resolved(merged := merge(layers))
    with merged.naming_files():
        if not (
            preset := find_preset(values, layers, library)
            if values["preset"] == BY_NAME
            else values["preset"]
        ):
            return None, []
        library.require("preset", preset)
    # A preset was tuned with its own schedules, and for the agent that it is named after. So a chosen
    # schedule, or an agent that builds on that one, keeps its own values.
    owner = next((agent for agent in lineage(layers) if str(preset).startswith(f"{agent}_")), None)
    files = [layer for layer in layers if layer.group == "agent"]
    last = max(
        (place for place, layer in enumerate(files) if layer.file == f"agent/{owner}"), default=len(files)
    )
    others = [*files[last + 1 :], *(layer for layer in layers if layer.origin.rank == Rank.SCHEDULE)]
    keys = {key for layer in others for key in flattened(layer.values)}
    return preset, [layer.without(keys) for layer in library.choice("preset", preset)]


def choices_in(preset: Merged, library: Library) -> dict[str, str]:
    """The network and the strategy that a preset names."""
    for group in SECTIONS:
        if not isinstance(preset.values.get(group, {}), dict):
            example = "network: {name: lstm}" if group in CHOOSABLE else f"{group}: {{KEY: VALUE}}"
            raise UserError(
                preset.origins[group].blame(f"{group} holds keys in a preset, as in `{example}`.")
            )
    names = {group: name for group in CHOOSABLE if (name := preset.values.get(group, {}).get("name"))}
    for group, name in names.items():
        library.require(group, name, preset.origins[f"{group}.name"])
    return names


def find_preset(values: dict[str, Any], layers: list[Layer], library: Library) -> str | None:
    """The name of the run's preset, if any.

    A user's agent without a preset of its own takes that of the nearest agent that it builds on.
    """
    names = (
        name for agent in [values["agent"]["name"], *lineage(layers)] for name in preset_names(values, agent)
    )
    return next((name for name in names if name in library.options("preset")), None)


def lineage(layers: list[Layer], whole: bool = False) -> list[str]:
    """The names of the agent's files, nearest first.

    Unless `whole`, they end at the first built-in choice.
    """
    names = []
    for layer in reversed([layer for layer in layers if layer.group == "agent"]):
        if not (name := layer.file.removeprefix("agent/")).startswith("_"):
            names.append(name)
            if layer.origin.rank == Rank.GROUP and not whole:
                break
    return names


def built_in_base(group: str, values: dict[str, Any], layers: list[Layer], library: Library) -> list[Layer]:
    """The layers of the built-in class that a user's class extends, unless their file already names it.

    They are needed because defaults live only in YAML.
    """
    ours = [
        layer.values.get(group, {})
        for layer in layers
        if layer.group == group and layer.origin.rank == Rank.GROUP
    ]
    if any("_target_" in section for section in ours):
        return []
    with contextlib.suppress(UserError):  # checking the config will say what is wrong
        texts = {
            path.stem: path.read_text(encoding="utf-8") for path in sorted((BUILT_IN / group).glob("*.yaml"))
        }
        target = import_class(values[group].get("_target_"), f"{group}._target_", object)
        own = [f"{group}.{name}" for name in _own_defaults(getattr(target, "Settings", target))]
        for kind in target.__mro__:
            line = f"_target_: {kind.__module__}.{kind.__name__}\n"
            if names := [name for name, text in texts.items() if line in text]:
                name = kind.__name__.lower() if kind.__name__.lower() in texts else names[0]
                return [layer.without(own) for layer in library.built_in(group, name)]
    return []


def _own_defaults(schema: type) -> list[str]:
    """The settings to which a user's dataclass gives a default of its own."""
    declared = {name for kind in users_classes(schema) for name in inspect.get_annotations(kind)}
    return [
        field.name
        for field in (dataclasses.fields(schema) if dataclasses.is_dataclass(schema) else ())
        if field.name in declared
        and (field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING)
    ]


def preset_names(values: dict[str, Any], agent: str) -> list[str]:
    """The preset names to try, in order.

    A name is <agent>_<env>, followed by the kind of observation unless that is the usual one or the game's
    raw numbers.
    """
    env = values["env"]
    names = [env["name"]]
    if "id" in env and (BUILT_IN / "env" / f"{env['name']}.yaml").is_file():
        # An outside id has presets of its own, and shares those of the environment that names it.
        emulated = env["name"] in EMULATED
        family = env["name"] if emulated else "pettingzoo" if "PettingZoo" in env["_target_"] else "gym"
        task = env["id"] and str(env["id"])  # an id that is not text is refused later
        task = SUITES[env["name"]].full_id(task) if env["name"] in SUITES and task else task
        by_id = f"{family}_" + re.sub(r"[^\w.-]", "_", str(task or env.get("factory")).rpartition(":")[2])
        named = [family] if emulated else _named_gym_envs(task) if task else []
        names = [env["name"], by_id] if env["name"] in named and not emulated else [by_id, *named]
        names.append(re.sub(r"-v\d+$", "", by_id))  # for all of its versions
        names += ["minatar"] * str(task).startswith("MinAtar/")  # whose games are alike enough to share
    obs = env.get("obs", "features")
    suffixes = [] if obs in ("features", "state", "onehot") else [f"_{obs}"]
    if not suffixes or not import_class(env["_target_"], "env._target_", EnvSpec).presets_by_obs:
        suffixes.append("")
    return [f"{agent}_{name}{suffix}" for name in names for suffix in suffixes]


def _named_gym_envs(gym_id: str) -> list[str]:
    paths = [path for path in (BUILT_IN / "env").glob("*.yaml") if path.stem not in SUITES]
    texts = {path.stem: path.read_text(encoding="utf-8") for path in paths}
    return [
        name for name, text in texts.items() if gym_id in text and yaml.safe_load(text).get("id") == gym_id
    ]
