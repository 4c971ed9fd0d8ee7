"""Refuses the keys that a user has set and that have no effect in the run."""

import inspect
from collections.abc import Collection
from typing import Any

from rlrun.config.layers import flattened
from rlrun.config.switches import Parts, UnusedKeys, switch_off
from rlrun.errors import UserError
from rlrun.importing import users_classes
from rlrun.networks.spec import OwnModule
from rlrun.redaction import redacted
from rlrun.training.building.check import Config


def refuse_unused(config: Config, keys: Collection[str]) -> None:
    """Raises for keys with no effect. A key has one if any level uses it, at any stage of `train.changes`."""
    agent = config.setup.player_agent or config.agent
    setups = [config.setup, *(setup for _, setup in config.phases)]
    stages = [
        Parts(agent, setup, env, config.run) for setup in setups for env in [*config.levels, *config.held_out]
    ]
    read = _read_by_users_code(agent, config.setup.explore[0])

    def switch_for(key: str) -> str | None:
        if key.startswith(("agent.", "explore.")) and key.rpartition(".")[2] in read:
            return None
        lacking = [_lacking(key, parts) for parts in stages]
        return lacking[0] if all(lacking) else None

    values, unused = redacted(flattened(config.values)), {}
    for key in keys:
        if switch := switch_for(key):
            typed = f"{key}={_as_typed(values[key])}" if key in values else key
            unused[key] = f"{typed} has no effect in this run: it needs {switch}."
    if unused:
        raise UnusedKeys(unused)
    for change in config.run.train.changes if "train.changes" in keys else ():
        for key in flattened(change).keys() - {"step"}:
            if switch := switch_for(key):
                raise UserError(f"train.changes: {key} has no effect in this run: it needs {switch}.")


def _lacking(key: str, parts: Parts) -> str | None:
    """The first switch that the key needs, and that is off."""
    group, *path = key.split(".")
    if path in ([], ["name"]):  # the choice of a group
        return None
    setup = parts.setup
    own_module = isinstance(setup.network, OwnModule)
    if group == "network" and own_module and path[0] not in (*parts.run.network, "memory"):
        return f"a built-in network, since {setup.network.module.__name__} takes no `{path[0]}`"
    sections = {
        "agent": setup.settings,
        "env": parts.env,
        "explore": setup.explore[1],
        "network": setup.network,
        "schedule": setup.schedule,
    }
    section = sections.get(group, getattr(parts.run, group, None))
    off = switch_off(parts.run, [group], parts) or switch_off(section, path, parts)
    return off.for_key(key) if off else None


def _read_by_users_code(*classes: type) -> set[str]:
    """The attribute names that users' subclasses use.

    They may read a built-in setting whose switch is off.
    """
    theirs = [kind for each in classes for kind in users_classes(each)]
    methods = (inspect.unwrap(getattr(each, "fget", each)) for kind in theirs for each in vars(kind).values())
    codes = [method.__code__ for method in methods if inspect.isfunction(method)]
    for code in codes:  # the list grows with nested functions and comprehensions
        codes += filter(inspect.iscode, code.co_consts)
    return {name for code in codes for name in code.co_names}


def _as_typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_as_typed, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
