"""What a stored config may set in motion. Anyone can write one, so by itself it may run only rlrun's code."""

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
    """The keys of a config that could run other code than rlrun's, or read a variable, with their values."""
    values = flattened(config)
    named = {key: str(values[key]) for key in NAMES_CODE if key in values}
    if ":" in str(values.get("env.id")):
        named["env.id"] = str(values["env.id"])
    found = {key: value for key, value in named.items() if not value.startswith(("rlrun.", "rlrun:"))}
    # Any function could be called through these, and so could rlrun's own.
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
    """Every section and value, by dotted key. Two may share a key, as `1` and `"1"` do, so it is no dict."""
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
    """A reference would hand one of the user's variables to whatever the config names."""
    if isinstance(value, Mapping) or key.startswith(("name", "tracking.")):
        return False
    return any(map(is_reference, texts_in(value).values()))


def _is_ours(entry: Any) -> bool:
    if isinstance(entry, dict):
        return entry.get(TARGET) in HARMLESS and not has_target(list(entry.values()))
    return entry in HARMLESS


def _may_name_code(option: Any, is_emulator: bool) -> bool:
    """Options go to another library's constructor, which may take a module or a file from them.

    A plain word can name neither, except to an emulator, which looks for programs and scripts by name.
    """
    if isinstance(option, dict | list | tuple):
        parts = option.values() if isinstance(option, dict) else option
        return any(_may_name_code(part, is_emulator) for part in parts)
    return isinstance(option, str) and (is_emulator or not re.fullmatch(r"[\w #-]*", option))


def refuse_outside_code(config: dict[str, Any], typed: Collection[str] = ()) -> None:
    """`typed` are the keys that the user has just set, and so allowed."""
    if (path := str(config.get("env", {}).get("factory"))).startswith(UNNAMED) and "env.factory" not in typed:
        factory(path)  # which says what such a run needs: leave to import would not be enough
    # A section that is typed is merged with the stored one, so only what it holds is allowed.
    allowed = flattened(typed) if isinstance(typed, dict) else typed
    found = outside_code(config).items()
    if named := [f"{key}={value}" for key, value in found if {key, f"{key}.{TARGET}"}.isdisjoint(allowed)]:
        raise UserError(
            f"This run's config could run outside code, or read your variables, "
            f"through {' and '.join(named)}. "
            "If you trust it, add --allow-import (in Python, allow_import=True)."
        )
