"""What a stored config may set in motion. Anyone can write one, so by itself it may run only rlrun's code."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from rlrun.config.arguments import TARGET, has_target
from rlrun.config.overrides import flattened
from rlrun.config.variables import is_reference
from rlrun.envs.gym.making import UNNAMED, factory
from rlrun.errors import UserError
from rlrun.redaction import texts_in

NAMES_CODE = ("agent._target_", "explore._target_", "network._target_", "env._target_", "env.game")
BUILT = ("env", "agent", "network", "explore", "train", "eval")  # sections in which a `_target_` is called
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
    for section in BUILT:
        found |= _targets(config.get(section) or {}, section)
    # A reference would hand one of the user's variables to whatever the config names.
    looked_up = {key: value for key, value in values.items() if not key.startswith(("name", "tracking."))}
    found |= {
        key: str(value)
        for key, value in looked_up.items()
        if any(map(is_reference, texts_in(value).values()))
    }
    if "env.id" in values:
        options = {
            key: value for key, value in values.items() if re.match(r"env\.options\.(?!.*_target_$)", key)
        }
        for key in "train.levels", "eval.held_out":
            levels = [flattened(level) for level in values.get(key, ())]
            options[key] = [value for level in levels for name, value in level.items() if "options" in name]
        is_emulator = "env.console" in values
        found |= {key: str(value) for key, value in options.items() if _may_name_code(value, is_emulator)}
    return found


def _is_ours(entry: Any) -> bool:
    if isinstance(entry, dict):
        return entry.get(TARGET) in HARMLESS and not has_target(list(entry.values()))
    return entry in HARMLESS


def _targets(section: Mapping[Any, Any], place: str) -> Iterator[tuple[str, str]]:
    """Each key below a section that holds a `_target_`, with its value."""
    for name, value in section.items():
        key = f"{place}.{name}"
        if isinstance(value, Mapping):
            if TARGET in value:
                yield key, str(value)
            yield from _targets(value, key)
        elif key != "env.wrappers" and has_target(value):
            yield key, str(value)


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
