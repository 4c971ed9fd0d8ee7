"""Limits what a stored config may run. Anyone can write one, so by default it runs only rlrun's code."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from rlrun.arguments import TARGET, has_target
from rlrun.config.layers import flattened
from rlrun.config.variables import is_reference
from rlrun.envs.gym.making import UNNAMED, factory
from rlrun.errors import UserError
from rlrun.redaction import texts_in

NAMES_CODE = ("agent._target_", "explore._target_", "network._target_", "env._target_", "env.game")
BUILT = ("env.", "agent.", "network.", "explore.", "train.", "eval.")  # where a nested `_target_` is called
HARMLESS = ("rlrun.HideEntries", "rlrun.OneHotCodes", "rlrun.StopOnNoImprovement")


def outside_code(config: dict[str, Any]) -> dict[str, str]:
    """The config's keys, with their values, that could run outside code or read an environment variable."""
    values = flattened(config)
    named = {key: str(values[key]) for key in NAMES_CODE if key in values}
    if ":" in str(values.get("env.id")):
        named["env.id"] = str(values["env.id"])
    found = {key: value for key, value in named.items() if not value.startswith(("rlrun.", "rlrun:"))}
    # These keys can call any function, so even rlrun's own are refused unless they are in HARMLESS.
    for key in "env.factory", "env.wrappers", "callbacks":
        if (value := values.get(key)) and not (isinstance(value, list) and all(map(_is_ours, value))):
            found[key] = str(value)
    if "agent.function" in values:
        found["agent.function"] = str(values["agent.function"])
    for key, value in _entries(config):
        if _holds_target(key, value) or _reads_variable(key, value):
            found[key] = str(value)
    if "env.id" in values:
        options = [(key, value) for key, value in _leaves(config) if key.startswith("env.options.")]
        for key in "train.levels", "eval.held_out":
            leaves = [leaf for level in values.get(key, ()) for leaf in _leaves(level)]
            options.append((key, [value for name, value in leaves if "options" in name]))
        is_emulator = "env.console" in values
        for key, value in options:
            if _may_name_code(value, is_emulator) and not key.endswith(f".{TARGET}"):
                found.setdefault(key, str(value))
    return found


def _entries(section: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields every section and value with its dotted key. Two may share a key, as `1` and `"1"` do."""
    for name, value in section.items():
        yield f"{prefix}{name}", value
        if isinstance(value, Mapping):
            yield from _entries(value, f"{prefix}{name}.")


def _leaves(section: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in _entries(section) if not isinstance(value, Mapping)]


def _holds_target(key: str, value: Any) -> bool:
    if not key.startswith(BUILT):
        return False
    return TARGET in value if isinstance(value, Mapping) else key != "env.wrappers" and has_target(value)


def _reads_variable(key: str, value: Any) -> bool:
    """Whether a value refers to an environment variable, which would be passed to the config's code."""
    if isinstance(value, Mapping) or key.startswith(("name", "tracking.")):
        return False
    return any(map(is_reference, texts_in(value).values()))


def _is_ours(entry: Any) -> bool:
    if isinstance(entry, dict):
        return entry.get(TARGET) in HARMLESS and not has_target(list(entry.values()))
    return entry in HARMLESS


def _may_name_code(option: Any, is_emulator: bool) -> bool:
    """Whether an option could name a module or a file for another library's constructor to load.

    A plain word cannot, except for an emulator, which looks for programs and scripts by name.
    """
    if isinstance(option, dict | list | tuple):
        parts = option.values() if isinstance(option, dict) else option
        return any(_may_name_code(part, is_emulator) for part in parts)
    return isinstance(option, str) and (is_emulator or not re.fullmatch(r"[\w #-]*", option))


def refuse_outside_code(config: dict[str, Any], typed: Collection[str] = ()) -> None:
    """Raises if a stored config could run outside code. The keys in `typed`, set by the user, are allowed."""
    if (path := str(config.get("env", {}).get("factory"))).startswith(UNNAMED) and "env.factory" not in typed:
        factory(path)  # raises with what such a run needs, since --allow-import would not be enough
    # A typed section is merged with the stored one, so only the keys typed in it are allowed.
    allowed = flattened(typed) if isinstance(typed, dict) else typed
    found = outside_code(config).items()
    if named := [f"{key}={value}" for key, value in found if {key, f"{key}.{TARGET}"}.isdisjoint(allowed)]:
        raise UserError(
            f"This run's config could run outside code, or read your environment variables, "
            f"through {' and '.join(named)}. "
            "If you trust it, add --allow-import (in Python, allow_import=True)."
        )
