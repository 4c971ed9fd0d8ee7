"""Refuses text that would stall or overflow a parser, before any recursive parser sees it."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import yaml

from rlrun.errors import UserError
from rlrun.redaction import without_password

DEEPEST = 32  # the most levels of nested lists, sections and brackets
MOST_DIGITS = 100
MOST_REPEATED = 10_000  # the most items that YAML aliases, or interpolations, may expand to

TOO_DEEP = f"is nested too deeply. The limit is {DEEPEST} levels."
TOO_LONG = f"holds too long a number. The limit is {MOST_DIGITS} digits."
NO_BREAK = "\N{NO-BREAK SPACE}"  # often comes with text that is copied from a web page
NO_BREAK_ADVICE = "It has a no-break space, which only looks like a space. Delete it, or type a plain one."
QUOTED = r"""'(\\.|[^'\\])*'|"(\\.|[^"\\])*\""""

Place = tuple[str, ...]  # the keys that lead to a value


def shortened(text: str, most: int = 60) -> str:
    # Redact before shortening, or half of a URL would not be recognised.
    text = without_password(text[:10_000])
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _nesting(signs: Iterable[str]) -> int:
    levels = itertools.accumulate(
        signs, lambda level, sign: max(level + (sign not in ")]}") * 2 - 1, 0), initial=0
    )
    return max(levels)


def _interpolations_deep(text: str) -> int:
    return _nesting(re.findall(r"[][{}]", text)) if "${" in text else 0


def check_override(word: str) -> None:
    bare, key = re.sub(QUOTED, "", word), word.partition("=")[0]
    if max(key.count(".") + _nesting(re.findall(r"[][{}()]", bare)), _interpolations_deep(word)) > DEEPEST:
        raise UserError(f"{shortened(word)} {TOO_DEEP}")
    if re.search(rf"(?<![\w.])[\d_]{{{MOST_DIGITS + 1}}}", bare):
        raise UserError(f"{shortened(word)} {TOO_LONG}")


def check_value(key: str, value: Any, depth: int = 0) -> None:
    """Raises if a value from Python is nested too deeply, contains itself, or has too long a number."""
    if depth > DEEPEST:
        raise UserError(f"{shortened(key)} {TOO_DEEP}")
    if isinstance(value, int) and abs(value) >= 10**MOST_DIGITS:
        raise UserError(f"{shortened(key)} {TOO_LONG}")
    for _, item in _items(value):
        check_value(key, item, depth + 1)


def check_yaml(text: str, name: object) -> None:
    """Raises if YAML text is invalid or exceeds a limit. It reads parser events, so no alias is expanded."""
    sizes: dict[str | None, tuple[float, int]] = {}  # by anchor: its items, and its depth
    begun: list[list[Any]] = []  # for each open list or section: anchor, `items` at its start, deepest level
    items = repeated = 0.0
    for event in yaml.parse(text, yaml.SafeLoader):
        level, problem = len(begun), ""
        match event:
            case yaml.CollectionStartEvent():
                sizes[event.anchor] = float("inf"), 0  # an alias inside its own anchor would expand forever
                begun.append([event.anchor, items, level := level + 1])
                items += 1
            case yaml.CollectionEndEvent():
                anchor, before, level = begun.pop()
                sizes[anchor] = items - before, level - len(begun)
            case yaml.AliasEvent():
                size, depth = sizes.get(event.anchor, (1, 0))
                items, repeated, level = items + size, repeated + size, level + depth
            case yaml.ScalarEvent():
                sizes[event.anchor], items = (1, 0), items + 1
                level += _interpolations_deep(event.value)
                is_number = re.fullmatch(r"[-+]?(0x[\da-fA-F_]+|[\d_:b]+)", event.value)
                if is_number and len(event.value) > MOST_DIGITS and (event.tag or not event.style):
                    problem = TOO_LONG
        if begun:
            begun[-1][2] = max(begun[-1][2], level)
        if level > DEEPEST:
            problem = TOO_DEEP
        elif repeated > MOST_REPEATED:
            problem = f"has aliases that expand to too many items. The limit is {MOST_REPEATED:,}."
        if problem and event.start_mark:
            raise UserError(f"{name}, line {event.start_mark.line + 1}, {problem}")


def check_interpolations(config: Any) -> None:
    """Raises if interpolations would expand too far, since `${a}${a}` doubles a value as an alias does.

    `config` holds plain values that are not yet resolved.
    """
    values = dict(_places(config))
    sizes: dict[Place, int] = {}

    def size(place: Place, depth: int) -> int:
        if depth > DEEPEST:
            raise UserError(f"${{{'.'.join(place)}}} {TOO_DEEP}")
        if place not in sizes:
            sizes[place] = 1  # a placeholder that ends a cycle, which OmegaConf reports later
            value = values.get(place)
            parts = [(*place, name) for name, _ in _items(value)] + _referred_to(value, place)
            sizes[place] += sum(size(part, depth + 1) for part in parts)
        return sizes[place]

    named = [each for place, value in values.items() for each in _referred_to(value, place)]
    if sum(size(place, 0) for place in named) > MOST_REPEATED:
        raise UserError(f"The config's ${{...}} expand to too many items. The limit is {MOST_REPEATED:,}.")


def _items(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    return [(str(name), item) for name, item in value.items()] if isinstance(value, Mapping) else []


def _places(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    yield place, value
    for name, item in _items(value):
        yield from _places(item, (*place, name))


def _referred_to(value: Any, place: Place) -> list[Place]:
    """The keys that a value's interpolations refer to. Leading dots count up from the value's own place."""
    found = re.findall(r"\$\{\s*(\.*)([\w.\[\]-]+)\s*\}", value) if isinstance(value, str) else []
    return [(*(place[: -len(dots)] if dots else ()), *re.findall(r"[\w-]+", key)) for dots, key in found]
