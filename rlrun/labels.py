"""Config values as the labels of settings and environments show them."""

import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

LONGEST_TEXT, LONGEST_OTHER = 80, 40  # characters: of a user's own text, and of a list or a class
LISTS_OF_CLASSES = ("wrappers", "callbacks")  # whose entries may be plain dotted names


def as_typed(value: Any) -> str:
    """A whole value on one line: text as it is, and anything else as JSON."""
    if isinstance(value, str) and value.isprintable():
        return value
    return json.dumps(value, separators=(",", ":"), default=str)


def short_texts(key: str, values: Iterable[Any]) -> dict[str, str]:
    """A short text for each of a key's values, by its `as_typed`. Different values get different texts.

    A list of wrappers shows only the classes' names, and the arguments in which the lists differ.
    """
    distinct = {as_typed(value): value for value in values}
    classes = {whole: _classes(key, value) for whole, value in distinct.items()}
    known = [entries for entries in classes.values() if entries is not None]
    texts = {}
    for whole, entries in classes.items():
        text = whole if entries is None else _described(entries, known)
        longest = LONGEST_TEXT if whole == distinct[whole] else LONGEST_OTHER
        texts[whole] = text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    every = list(texts.values())
    return {
        whole: text if every.count(text) == 1 else f"{text}@{zlib.crc32(whole.encode()):08x}"
        for whole, text in texts.items()
    }


Entry = tuple[str, dict[str, Any]]  # a class's dotted name, and its arguments


def _classes(key: str, value: Any) -> list[Entry] | None:
    """The value's entries, if it is a list of classes to build."""
    if not isinstance(value, list):
        return None
    if key.rpartition(".")[2] in LISTS_OF_CLASSES:
        value = [{"_target_": entry} if isinstance(entry, str) else entry for entry in value]
    elif not value:
        return None
    if not all(isinstance(entry, Mapping) and "_target_" in entry for entry in value):
        return None
    return [
        (str(each["_target_"]), {name: each[name] for name in each if name != "_target_"}) for each in value
    ]


def _described(entries: list[Entry], lists: list[list[Entry]]) -> str:
    def described(target: str, arguments: dict[str, Any]) -> str:
        others = [theirs for other in lists for name, theirs in other if name == target]
        differing = [
            f"{name}={as_typed(value) if not isinstance(value, Mapping) else '…'}"
            for name, value in arguments.items()
            if any(theirs.get(name, ...) != value for theirs in others)
        ]
        return target.replace(":", ".").rpartition(".")[2] + f"({','.join(differing)})" * bool(differing)

    # What all lists share is left out, unless that would leave nothing of one of them.
    shared = [entry for entry in entries if all(entry in other for other in lists)]
    if any(all(entry in shared for entry in other) for other in lists):
        shared = []
    return "+".join(described(*entry) for entry in entries if entry not in shared) or "none"
