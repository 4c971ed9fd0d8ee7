"""One thing that is wrong."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from rlrun.config.as_typed import words_for
from rlrun.platforms import command_line


class Finding(NamedTuple):
    kind: str
    message: str  # with its evidence
    advice: str  # which ends with the overrides, as they are typed
    overrides: list[str]


def finding(kind: str, message: str, advice: str, changes: Mapping[str, Any] | list[str]) -> Finding:
    words = changes if isinstance(changes, list) else words_for(dict(changes))
    return Finding(kind, message, f"{advice}: {command_line(words)}", words)
