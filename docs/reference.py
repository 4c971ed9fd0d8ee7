"""`python -m docs.reference` writes reference.md from the YAML files and the dataclasses that check them."""

import dataclasses
import functools
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import TypeAdapter

from rlrun.config.switches import switches_of
from rlrun.config.importing import import_class
from rlrun.config.library import Library
from rlrun.config.user_files import BUILT_IN
from rlrun.networks.spec import Layers
from rlrun.runs.schema import RunSettings
from rlrun.sweeps.settings import SweepSettings

PAGE = Path(__file__).with_suffix(".md")
LIBRARY = Library()
GROUPS = ("env", "agent", "network", "explore", "sweep")
HEAD = """\
# Config reference

`make docs` writes this page from the files in `conf/` and the dataclasses that check them. The values are
those before any [preset](configuration.md#presets). A choice also has the keys of the files that it builds
on, and a file whose name starts with `_` is only built on.

A key that you type, or set in an experiment, is refused unless the run has what stands under "Needs". What a
section needs, each of its keys needs too.
"""
KINDS = {"integer": "whole", "number": "number", "string": "text", "boolean": "true, false", "array": "list"}
BOUNDS = {"minimum": "≥", "ge": "≥", "exclusiveMinimum": ">", "gt": ">"}
BOUNDS |= {"maximum": "≤", "le": "≤", "exclusiveMaximum": "<", "lt": "<"}


class Key(NamedTuple):
    takes: str = ""
    needs: str = ""


def allowed(schema: type, prefix: str) -> dict[str, str]:
    """What each of a dataclass's keys takes, in words."""
    whole = TypeAdapter(schema).json_schema()

    def walk(node: dict[str, Any], key: str) -> Iterator[tuple[str, str]]:
        node = whole["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        for name, child in node.get("properties", {}).items():
            yield from walk(child, f"{key}{name}.")
        if "properties" not in node:
            yield key[:-1], _in_words(node)

    return dict(walk(whole, prefix))


def needed(schema: type, prefix: str) -> dict[str, str]:
    """The switches of each of a dataclass's keys and sections, in words."""
    found, hints = {}, typing.get_type_hints(schema)
    for name, switches in switches_of(schema).items():
        found[prefix + name] = "; ".join(needs.for_key(prefix + name) for needs in switches)
        if dataclasses.is_dataclass(hints[name]):
            found |= needed(hints[name], f"{prefix}{name}.")
    return found


def described(schema: type, prefix: str) -> dict[str, Key]:
    takes, needs = allowed(schema, prefix), needed(schema, prefix)
    return {key: Key(takes.get(key, "section"), needs.get(key, "")) for key in takes | needs}


def _in_words(node: dict[str, Any]) -> str:
    if "anyOf" in node:
        return "; ".join(map(_in_words, node["anyOf"]))
    if "enum" in node:
        return ", ".join(map(str, node["enum"]))
    bounds = [f"{sign} {node[name]:g}" for name, sign in BOUNDS.items() if abs(node.get(name, 1e99)) < 1e15]
    kind = node.get("type", "any")
    return " ".join([KINDS.get(kind, {"object": "section"}.get(kind, kind)), ", ".join(bounds)]).strip()


@functools.cache
def keys_of(group: str, name: str) -> dict[str, str]:
    if group in ("network", "sweep"):
        return allowed(Layers if group == "network" else SweepSettings, f"{group}.")
    section = LIBRARY.unresolved([f"{group}={name}"])[group]
    target = import_class(section["_target_"], group, object)
    keys = allowed(target if group == "env" else target.Settings, f"{group}.")
    if str(section.get("game")).startswith("rlrun."):
        keys |= allowed(import_class(section["game"], "env.game", object), "env.options.")
    return keys


def entries(path: Path, prefix: str) -> Iterator[tuple[str, str, str]]:
    """A file's (key, value, help)."""
    text = path.read_text(encoding="utf-8")

    def walk(node: Any, key: str) -> Iterator[tuple[str, str, str]]:
        for name, value in node.value:
            is_section = isinstance(value, yaml.MappingNode) and value.value and name.value != "spaces"
            if is_section and name.value != "hydra":
                yield from walk(value, f"{key}{name.value}.")
            elif name.value not in ("defaults", "_target_", "hydra"):
                written = (
                    "" if name.value == "spaces" else text[value.start_mark.index : value.end_mark.index]
                )
                help = text.splitlines()[name.start_mark.line].partition(" # ")[2]
                yield f"{key}{name.value}", " ".join(written.split()), help

    return walk(yaml.compose(text), prefix)


def _table(path: Path, prefix: str, keys: dict[str, str]) -> str:
    rows = []
    for key, value, help in entries(path, prefix):
        takes = "number" if key.startswith("env.rewards.") else keys.get(key, "")
        rows.append(f"| `{key}` | {value and f'`{value}`'} | {takes} | {_plain(help)} |")
    return "\n".join(["| Key | Value | Takes | Meaning |", "|---|---|---|---|", *rows]) if rows else ""


def _plain(text: str) -> str:
    return text.replace("|", "\\|").replace("<", "\\<")


def page() -> str:
    general = allowed(RunSettings, "")
    parts = [HEAD, "## General", _table(BUILT_IN / "config.yaml", "", general)]
    parts += ["## schedule", _table(BUILT_IN / "_curves.yaml", "schedule.", general)]
    for group in GROUPS:
        keys = {name: keys_of(group, name) for name in LIBRARY.options(group)}
        shared = {key: words for each in keys.values() for key, words in each.items()}
        parts.append(f"## {group}")
        for path in sorted((BUILT_IN / group).glob("*.yaml")):
            parents = [
                name for name in yaml.safe_load(path.read_bytes()).get("defaults", ()) if name != "_self_"
            ]
            about = _plain(LIBRARY.description(group, path.stem))
            about += f" Builds on {', '.join(f'`{name}`' for name in parents)}." * bool(parents)
            parts += [
                f"### `{group}/{path.stem}`",
                about,
                _table(path, f"{group}.", keys.get(path.stem, shared)),
            ]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
