"""Python's and YAML's values, as the overrides that a user would type for them."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from rlrun.config.bounds import check_value
from rlrun.config.library import GROUPS, Library
from rlrun.config.overrides import flattened, parse_overrides
from rlrun.errors import UserError
from rlrun.platforms import WINDOWS

# How deep these lists are. A network with memory has them too, though its own file does not.
ENCODER_LISTS = {"network.hidden": 1, "network.convs": 2}


def text_of(value: Any) -> str:
    """In Hydra's grammar, which reads it back as the same value."""
    match value.tolist() if hasattr(value, "tolist") else value:  # NumPy's values
        case None:
            return "null"
        case bool(flag):
            return str(flag).lower()
        case int(number) | float(number):
            return repr(number)
        case os.PathLike() | str():
            text = os.fspath(value)
            is_plain = re.fullmatch(r"(?!(null|true|false|inf|nan)$)[a-z_][\w./-]*", text, re.I | re.ASCII)
            # Those quotes that a shell does not need around them.
            quote = Quote.single if WINDOWS else Quote.double
            return text if is_plain else QuotedString(text, quote).with_quotes()
        case Mapping():
            return "{" + ",".join(f"{_escaped(str(key))}:{text_of(value[key])}" for key in value) + "}"
        case list() | tuple() | range() as items:
            return f"[{','.join(map(text_of, items))}]"
    raise UserError(f"{value!r:.80} cannot be a setting. Use numbers, text, lists and dicts.")


def _escaped(key: str) -> str:
    return re.sub(r"([\\()\[\]{}:=, \t])", r"\\\1", key)


def _settings(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """By dotted key. A section's `name` is its group's choice."""
    for name, value in values.items():
        check_value(key := f"{prefix}{name}", value)
        if isinstance(value, Mapping):
            yield from _settings(value, f"{key}.")
        else:
            yield (key.removesuffix(".name") if key.removesuffix(".name") in GROUPS else key), value


def words_for(values: Mapping[Any, Any]) -> list[str]:
    """Each value is one value."""
    return [key if key.startswith("~") else f"{key}={text_of(value)}" for key, value in _settings(values)]


def sweep_words_for(values: Mapping[Any, Any], library: Library) -> list[str]:
    """A list gives the values to try, unless it is one value of a setting that holds a list.

    Text in the grammar of sweeps, such as `a,b` or `interval(0,1)`, means what it does when it is typed.
    """
    settings = dict(_settings(values))
    choices = [
        f"{group}={name}"
        for group in ("env", "agent", "network")
        for name in (settings[group] if _depth(settings.get(group)) else [settings.get(group)])[:1]
        if name in library.options(group)
    ]
    usual, words = flattened(library.unresolved(choices)), []
    for key, value in settings.items():
        depth_of_one = ENCODER_LISTS.get(key) or int(isinstance(usual.get(key), list))
        if _depth(value) > depth_of_one and len(value):
            words.append(f"{key}={','.join(map(text_of, value))}")
        elif isinstance(value, str) and _varies(f"{key}={value}"):
            words.append(f"{key}={value}")
        else:
            words += words_for({key: value})
    return words


def _depth(value: Any) -> int:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, range):
        return 1
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list | tuple) else 0


def _varies(word: str) -> bool:
    """Text that begins as one of Hydra's functions does is meant as one, so a mistake in it is reported."""
    try:
        return parse_overrides([word])[0].is_sweep_override()
    except UserError:
        return bool(re.search(r"=(choice|range|interval|tag|glob|int|sort|shuffle)\(", word))
