"""A finding: one problem, with its evidence and advice."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rlrun.config.as_typed import words_for
from rlrun.platforms import command_line

FOLLOWS = "It may follow from the first finding"  # replaces advice that was already given


class Finding(NamedTuple):
    kind: str
    message: str  # the problem and its evidence
    advice: str  # ends with the overrides, as they would be typed
    overrides: list[str]


def finding(kind: str, message: str, advice: str, changes: Mapping[str, Any] | list[str]) -> Finding:
    words = changes if isinstance(changes, list) else words_for(dict(changes))
    return Finding(kind, message, f"{advice}: {command_line(words)}" if words else f"{advice}.", words)


def by_kind(found: Iterable[dict[str, Any]]) -> list[tuple[dict[str, Any], int]]:
    """Groups several runs' stored findings by kind, and returns the first and the count of each kind."""
    alike: dict[str, list[dict[str, Any]]] = {}
    for each in found:
        alike.setdefault(each["kind"], []).append(each)
    return [(own[0], len(own)) for own in alike.values()]
