"""Command-line overrides, in Hydra's grammar."""

import copy
import os
import re
from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rlrun.config.bounds import check_override, shortened
from rlrun.envs.builtin import PATH_KEYS
from rlrun.errors import UserError

# These values are text whatever they look like, so a path may hold spaces, commas or "=".
TEXT_KEYS = r"output_dir|name|tracking\.(uri|experiment|note|tags\..+)|train\.init_from|env\.factory"


def key_of(word: str) -> str:
    return word.partition("=")[0].lstrip("+~")


def parse_overrides(words: Sequence[str], config_loader: Any = None) -> list[Override]:
    parser, overrides = OverridesParser.create(config_loader), []
    for word in words:
        check_override(quoted := _quoted(word))
        try:
            overrides += parser.parse_overrides([quoted])
            if not overrides[-1].key_or_group:
                raise HydraException
        except HydraException:
            raise UserError(
                f"Cannot read '{shortened(word, 200)}'. Write KEY=VALUE with no spaces, as in agent.lr=1e-3. "
                "Quote a value that holds other signs, as in \"KEY='a value'\"."
            ) from None
    return overrides


def _quoted(word: str) -> str:
    key, _, value = word.partition("=")
    is_path = key.lstrip("+") in PATH_KEYS and _is_path(value)
    is_text = is_path or re.fullmatch(TEXT_KEYS, key.lstrip("+"))
    if is_text and value not in ("", "null") and value[0] not in "'\"":
        return f"{key}={QuotedString(value, Quote.single).with_quotes()}"
    return word


def _is_path(value: str) -> bool:
    """As opposed to a list, a sweep's several values, or a value for a user's own option of that name."""
    if re.fullmatch(r"-?(0|[1-9]\d*)|-?\d*\.\d+(e-?\d+)?|\d+e-\d+|true|false|\{.*\}", value, re.I):
        return False
    return not re.search(r"^\[|,", value) or os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111


def refuse_sweep(override: Override) -> None:
    if override.is_sweep_override():
        key = override.key_or_group
        raise UserError(
            f"{override.input_line} has several values. To try each, use `rlrun train -m`; "
            f"for a list, write '{key}=[...]'."
        )


def as_changes(words: Sequence[str]) -> dict[str, Any]:
    """Overrides of a stored config, by dotted key. Nothing in them is interpolated."""
    changes = {}
    for override in parse_overrides(words):
        refuse_sweep(override)
        changes[override.key_or_group] = None if override.is_delete() else override.value()
    return changes


def differ(first: Any, second: Any) -> bool:
    """NaN, which an environment's option may be, is the same as itself here."""
    return first != second and repr(first) != repr(second)


def changed(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    result = copy.deepcopy(values)
    for key, value in changes.items():
        *path, name = key.split(".")
        section = result
        for part in path:
            section = section.setdefault(part, {})
            if not isinstance(section, dict):
                raise UserError(f"{key}={value} is not a setting: {part} has no keys of its own.")
        both_sections = isinstance(value, dict) and isinstance(section.get(name), dict)
        section[name] = section[name] | value if both_sections else value
    return result


def flattened(values: dict[str, Any], prefix: str = "", lists: bool = False) -> dict[str, Any]:
    """A config by dotted key. With `lists`, also into lists of sections, as with a network per player."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if lists and isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            value = dict(enumerate(value))
        flat |= (
            flattened(value, f"{prefix}{key}.", lists)
            if isinstance(value, dict)
            else {f"{prefix}{key}": value}
        )
    return flat
