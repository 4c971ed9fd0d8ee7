"""Splits a group's section of a config into its labels, which say what it is, and its settings."""

import contextlib
from typing import Any

from pydantic_core import PydanticSerializationError

from rlrun.arguments import has_target
from rlrun.config.parsing import adapter, plain_value
from rlrun.config.variables import as_stored, looked_up
from rlrun.envs.gym.families import SUITES
from rlrun.errors import UserError
from rlrun.importing import import_class

LABELS = ("name", "_target_")  # keys of a section that say what it is, and are not its settings


def labels_of(section: dict[str, Any]) -> dict[str, Any]:
    return {key: section[key] for key in LABELS if key in section}


def settings_of(section: dict[str, Any], group: str) -> dict[str, Any]:
    """A section's settings, without its labels, and with variables looked up."""
    return looked_up({key: value for key, value in section.items() if key not in LABELS}, group)


def stored_settings(section: dict[str, Any], settings: Any) -> dict[str, Any]:
    """The section as a run stores it. An object is stored as the `_target_` that it was built from."""
    values = labels_of(section)
    for name, value in adapter(type(settings)).dump_python(settings).items():
        if has_target(section.get(name)):
            values[name] = section[name]
        else:
            with contextlib.suppress(PydanticSerializationError, TypeError):  # it stays the field's default
                values[name] = plain_value(value)
    return as_stored(values, section)


def target_of(section: dict[str, Any], group: str, base: type[Any]) -> Any:
    if "_target_" not in section:
        raise UserError(
            f"{group}={section.get('name')} names no class. Its YAML file needs `_target_: module.Class`, "
            "or `defaults: [NAME, _self_]` to build on another, even on the one that it replaces."
        )
    return import_class(section["_target_"], f"{group}._target_", base)


def env_label(env: dict[str, Any]) -> str:
    return (
        str(env.get("id") or env.get("factory")).rpartition(":")[2]
        if env["name"] in ("gym", "pettingzoo", *SUITES)
        else env["name"]
    )
