"""Which preset a run takes by itself."""

import contextlib
import re
from collections.abc import Collection
from typing import Any

import yaml

from rlrun.agents.base import Agent
from rlrun.agents.dqn import DQN
from rlrun.agents.ppo import PPO
from rlrun.agents.sac import SAC
from rlrun.agents.td3 import TD3
from rlrun.config.importing import import_class
from rlrun.config.library import Library
from rlrun.config.user_files import BUILT_IN
from rlrun.envs.gym.families import SUITES
from rlrun.envs.spec import EnvSpec
from rlrun.errors import UserError

EMULATED = ("atari", "retro", "doom", "mario")  # each has one preset that serves all its games
PARENTS = {DQN: "dqn", PPO: "ppo", SAC: "sac", TD3: "td3"}  # the classes that users subclass


def find_preset(values: dict[str, Any], library: Library) -> tuple[str | None, Collection[str]]:
    """Returns the preset, and the keys in which the agent's own files win over it.

    A subclass with no preset of its own takes that of the nearest agent that its YAML file builds on.
    """
    agent, own_keys = values["agent"]["name"], set[str]()
    if (preset := _preset_of(agent, values, library)) or not (parent := _parent(values)):
        return preset, own_keys
    for name, keys in [*library.lineage("agent", agent), (parent, None)]:
        if (preset := _preset_of(name, values, library)) or (keys is None and not name.startswith("_")):
            break
        own_keys.update(keys or ())
    return preset, own_keys


def _preset_of(agent: str, values: dict[str, Any], library: Library) -> str | None:
    return next((name for name in preset_names(values, agent) if name in library.options("preset")), None)


def _parent(values: dict[str, Any]) -> str | None:
    with contextlib.suppress(UserError):  # checking the config will say what is wrong
        agent = import_class(values["agent"].get("_target_"), "agent._target_", Agent)
        return next((name for kind, name in PARENTS.items() if kind in agent.__mro__[1:]), None)
    return None


def preset_names(values: dict[str, Any], agent: str) -> list[str]:
    """<agent>_<env>, followed by the observation unless that is the usual one or the game's raw numbers."""
    env = values["env"]
    names = [env["name"]]
    if "id" in env and (BUILT_IN / "env" / f"{env['name']}.yaml").is_file():
        # An outside id has presets of its own, and shares those of the environment that names it.
        emulated = env["name"] in EMULATED
        family = env["name"] if emulated else "pettingzoo" if "PettingZoo" in env["_target_"] else "gym"
        task = SUITES[env["name"]].full_id(env["id"]) if env["name"] in SUITES and env["id"] else env["id"]
        by_id = f"{family}_" + re.sub(r"[^\w.-]", "_", str(task or env.get("factory")).rpartition(":")[2])
        named = [family] if emulated else _named_gym_envs(task) if task else []
        names = [env["name"], by_id] if env["name"] in named and not emulated else [by_id, *named]
        names.append(re.sub(r"-v\d+$", "", by_id))  # for all of its versions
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
