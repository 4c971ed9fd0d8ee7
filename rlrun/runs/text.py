"""Writes and reads the YAML and JSON of a run's files, so that each value keeps its type."""

import functools
import re
from typing import Any

import yaml

from rlrun.config.bounds import DEEPEST, check_yaml

PAIRS = "<pairs>"  # JSON's keys are text, so a dict with other keys is {PAIRS: [[key, value], ...]}


def for_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(for_json, value))
    if not isinstance(value, dict):
        return value
    if all(isinstance(key, str) and key != PAIRS for key in value):
        return {key: for_json(item) for key, item in value.items()}
    return {PAIRS: [[key, for_json(item)] for key, item in value.items()]}


def from_json(found: dict[str, Any]) -> dict[Any, Any]:
    """The `object_hook` that undoes `for_json`."""
    return dict(found[PAIRS]) if PAIRS in found and len(found) == 1 else found


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Quote text such as 1e-8, which Hydra reads as a number though PyYAML does not. Also quote unusual
        # line breaks, which survive only as escapes.
        is_fragile = re.fullmatch(r"[-+]?[\d_.]+[eE][-+]?\d+", data) or re.search("[\x85\u2028\u2029]", data)
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if is_fragile else None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(values: dict[str, Any]) -> str:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def from_yaml(text: str, name: object) -> Any:
    """Parses YAML like `yaml.safe_load`, within the limits of `check_yaml`. Errors mention `name`."""
    try:
        return _simple_yaml(text)
    except (_Unusual, yaml.YAMLError, TypeError, ValueError):
        check_yaml(text, name)
        return yaml.safe_load(text)


class _Unusual(Exception):
    """The text uses YAML that `to_yaml` never writes, or may exceed a limit, so it needs the full parser."""


def _simple_yaml(text: str) -> Any:
    """Parses simple YAML in one pass over libyaml's events, which is many times as fast as `safe_load`."""
    if not yaml.__with_libyaml__:
        raise _Unusual
    items: list[Any] = []  # the open list's items, or the open section's keys and values in turn
    outer: list[list[Any]] = []
    event: Any
    for event in iter(yaml.CSafeLoader(text).get_event, None):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            if event.tag or event.anchor or "${" in event.value:
                raise _Unusual
            items.append(event.value if event.style else _unquoted(event.value))
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if event.tag or event.anchor or len(outer) == DEEPEST:
                raise _Unusual
            outer.append(items)
            items = []
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            whole = (
                items if kind is yaml.SequenceEndEvent else dict(zip(items[::2], items[1::2], strict=True))
            )
            (items := outer.pop()).append(whole)
        elif kind is yaml.AliasEvent:
            raise _Unusual
    (document,) = items
    return document


@functools.lru_cache(maxsize=10_000)
def _unquoted(word: str) -> Any:
    """The value that YAML gives an unquoted word. It is cached, since runs share most of their words."""
    loader = yaml.SafeLoader("")
    tag = loader.resolve(yaml.ScalarNode, word, (True, False))
    if tag.endswith(":str"):
        return word
    if len(word) > 50:  # a number that may be too long
        raise _Unusual
    return loader.construct_object(yaml.ScalarNode(tag, word))
