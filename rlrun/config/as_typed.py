"""Turns values from Python and YAML into overrides, each with the word that a user would type for it."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from rlrun.config.bounds import check_value
from rlrun.config.layers import DELETED, TYPED, Layer, dots_nest_in, flattened
from rlrun.config.library import Library
from rlrun.config.overrides import NAME_KEYS, SWEEP_FUNCTION, TEXT_KEYS, Override, key_of, read
from rlrun.errors import UserError
from rlrun.platforms import WINDOWS

# The nesting depth of these lists. A network with memory has them too, though its own file does not.
ENCODER_LISTS = {"network.hidden": 1, "network.convs": 2}


def plain_value(value: Any) -> Any:
    """Converts a value to the types that YAML has: numbers, text, lists and dicts."""
    match value.tolist() if hasattr(value, "tolist") else value:  # NumPy's values
        case None | int() | float() | str() as simple:
            return simple
        case os.PathLike():
            return os.fspath(value)
        case Mapping():
            return {plain_value(key): plain_value(item) for key, item in value.items()}
        case list() | tuple() | range() as items:
            return list(map(plain_value, items))
    raise UserError(f"{value!r:.80} cannot be a setting. Use numbers, text, lists and dicts.")


def text_of(value: Any) -> str:
    """Writes a value in Hydra's override grammar, so that Hydra reads it back as the same value."""
    match plain_value(value):
        case None:
            return "null"
        case bool(flag):
            return str(flag).lower()
        case str(text):
            is_plain = re.fullmatch(r"(?!(null|true|false|inf|nan)$)[a-z_][\w./-]*", text, re.I | re.ASCII)
            # Use the kind of quote that the shell will not need around the whole word.
            quote = Quote.single if WINDOWS else Quote.double
            return text if is_plain else QuotedString(text, quote).with_quotes()
        case dict(section):
            return "{" + ",".join(f"{_key_text(key)}:{text_of(item)}" for key, item in section.items()) + "}"
        case list(items):
            return f"[{','.join(map(text_of, items))}]"
        case number:
            return repr(number)


def _key_text(key: Any) -> str:
    return re.sub(r"([\\()\[\]{}:=, \t])", r"\\\1", key) if isinstance(key, str) else text_of(key)


def settings_in(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each setting with its dotted key.

    A dict stays whole if its keys, such as numbers, cannot be dotted.
    """
    for name, value in values.items():
        check_value(key := f"{prefix}{name}", value)
        names = list(value) if isinstance(value, Mapping) else []
        plain = r"[\w./+~-]+" if dots_nest_in(f"{key}.") else r"[\w/-]+"
        if names and all(isinstance(each, str) and re.fullmatch(plain, each) for each in names):
            yield from settings_in(value, f"{key}.")
        else:
            yield key, value


def overrides_of(values: Mapping[Any, Any], file: Layer | None = None, prefix: str = "") -> list[Override]:
    """Turns values into overrides, none of which sweeps.

    If they come from a `file`, `prefix` is their place in it.
    """
    overrides = []
    for name, given in settings_in(values):
        key, value = key_of(name), plain_value(given)
        if re.fullmatch(f"{TEXT_KEYS}|{NAME_KEYS}", key) and isinstance(value, int | float):
            value = text_of(value)
        sign = re.findall(r"^[+~]*", name)[0]
        word, value = (f"~{key}", DELETED) if sign == "~" else (f"{sign}{key}={text_of(value)}", value)
        overrides.append(Override(word, key, value, file.origin_of(prefix + name) if file else TYPED))
    return overrides


def words_for(values: Mapping[Any, Any]) -> list[str]:
    return [override.word for override in overrides_of(values)]


def sweep_overrides_of(
    values: Mapping[Any, Any], library: Library, file: Layer | None = None, prefix: str = ""
) -> list[Override]:
    """Turns values into a sweep's overrides. A list gives the values to try, unless the setting is a list.

    Text in the grammar of sweeps, such as `a,b` or `interval(0,1)`, means the same as when it is typed.
    """
    settings = {key_of(name): value for name, value in settings_in(values)}
    choices = [
        f"{group}={name}"
        for group in ("env", "agent", "network")
        for name in (settings[group] if _depth(settings.get(group)) else [settings.get(group)])[:1]
        if name in library.options(group)
    ]
    usual, overrides = flattened(library.unresolved(choices)), []
    for one in overrides_of(values, file, prefix):
        start, depth = one.word.partition("=")[0], int(isinstance(usual.get(one.key), list))
        if _depth(one.value) > ENCODER_LISTS.get(one.key, depth) and one.value:
            for each in one.value:
                require_typable(Override(f"{start}={text_of(each)}", one.key, each, one.origin))
            overrides += read([f"{start}={','.join(map(text_of, one.value))}"], one.origin)
        elif isinstance(one.value, str) and _varies(word := f"{start}={one.value}"):
            overrides += read([word], one.origin)
        else:
            overrides.append(one)
    return overrides


def require_typable(override: Override) -> None:
    """Raises if an override cannot be written as a word, which is how a sweep stores its jobs.

    A word cannot express a dict key such as "1" or "é".
    """
    if not override.varies and isinstance(override.value, dict | list):
        with contextlib.suppress(UserError):
            if repr(read([override.word])[0].value) == repr(override.value):
                return
        advice = "Put it in a group's file, such as env/mine.yaml."
        raise UserError(
            override.origin.blame(
                f"{override.key} has a key that a sweep cannot write as an override. {advice}"
            )
        )


def _depth(value: Any) -> int:
    value = plain_value(value)
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _varies(word: str) -> bool:
    """Whether an override sweeps over several values.

    Invalid text that begins like one of Hydra's sweep functions counts too, so that its mistake is reported.
    """
    try:
        return read([word])[0].varies
    except UserError:
        return bool(re.search(f"={SWEEP_FUNCTION}", word))
