"""`python -m docs.reference` writes reference.md from the YAML files and the dataclasses that check them."""

import dataclasses
import functools
import itertools
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter

from rlrun.config.library import Library
from rlrun.config.switches import switches_of
from rlrun.config.user_files import BUILT_IN
from rlrun.importing import import_class
from rlrun.networks.spec import Layers
from rlrun.runs.schema import RunSettings
from rlrun.sweeps.settings import SweepSettings

PAGE = Path(__file__).with_suffix(".md")
LIBRARY = Library()
GROUPS = ("env", "agent", "network", "explore", "sweep")
HEAD = """\
# Config reference

`make docs` writes this page from the files in `conf/` and the dataclasses that check them. Each value is the
default before any [preset](configuration.md#presets) applies.

A heading such as `agent/dqn` is the choice that you type as `agent=dqn`. A choice also has all the keys of
the files that it builds on. Where a key's meaning is blank, one of those files explains it. A file whose name
starts with `_` holds shared keys, and cannot be chosen.

"Needs" says what else a run must have for a key to take effect. If you type the key without that, the run is
refused. A section's needs, such as those of `selfplay.*`, apply to each of its keys.

The groups are [schedule](#schedule), [env](#env), [agent](#agent), [network](#network), [explore](#explore)
and [sweep](#sweep).
"""
AT_THE_ROOT = "@_global_"
KINDS = {"integer": "whole", "number": "number", "string": "text", "boolean": "true, false", "array": "list"}
BOUNDS = {"minimum": "≥", "ge": "≥", "exclusiveMinimum": ">", "gt": ">"}
BOUNDS |= {"maximum": "≤", "le": "≤", "exclusiveMaximum": "<", "lt": "<"}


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


def _in_words(node: dict[str, Any]) -> str:
    if "anyOf" in node:
        return "; ".join(map(_in_words, node["anyOf"]))
    if "enum" in node:
        return ", ".join(map(str, node["enum"]))
    bounds = [f"{sign} {node[name]:g}" for name, sign in BOUNDS.items() if abs(node.get(name, 1e99)) < 1e15]
    kind = node.get("type", "any")
    return " ".join([KINDS.get(kind, {"object": "section"}.get(kind, kind)), ", ".join(bounds)]).strip()


@functools.cache
def schemas_of(group: str, name: str) -> list[tuple[type, str]]:
    """The dataclasses that check a choice's keys, each with its prefix."""
    if group in ("network", "sweep"):
        return [(Layers if group == "network" else SweepSettings, f"{group}.")]
    section = LIBRARY.unresolved([f"{group}={name}"])[group]
    target = import_class(section["_target_"], group, object)
    schemas = [(target if group == "env" else target.Settings, f"{group}.")]
    if str(section.get("game")).startswith("rlrun."):
        schemas.append((import_class(section["game"], "env.game", object), "env.options."))
    return schemas


def keys_of(group: str, name: str) -> dict[str, str]:
    return {key: words for each in schemas_of(group, name) for key, words in allowed(*each).items()}


def parents_of(group: str, name: str) -> list[str]:
    defaults = yaml.safe_load((BUILT_IN / group / f"{name}.yaml").read_bytes()).get("defaults", ())
    return [parent.removesuffix(AT_THE_ROOT) for parent in defaults if parent != "_self_"]


@functools.cache
def lineage(group: str, name: str) -> set[str]:
    return {name}.union(*(lineage(group, parent) for parent in parents_of(group, name)))


def needed_in_file(group: str, file: str) -> dict[str, str]:
    """The switches of a file's keys. Where the choices that build on the file differ, it names them."""
    names = [name for name in LIBRARY.options(group) if file in lineage(group, name)]
    choices: dict[str, dict[str, list[str]]] = {}  # by key, and then by its switches
    for name in names:
        for each in schemas_of(group, name):
            for key, words in needed(*each).items():
                choices.setdefault(key, {}).setdefault(words, []).append(name)
    return {
        key: ". ".join(
            words if len(by_words) == 1 else f"For {', '.join(these)}: {words}"
            for words, these in by_words.items()
            if words
        )
        for key, by_words in choices.items()
    }


def entries(path: Path, prefix: str) -> Iterator[tuple[str, str | None, str]]:
    """A file's (key, value, help). A section comes before its keys, with None for a value."""
    text = path.read_text(encoding="utf-8")

    def walk(node: Any, key: str) -> Iterator[tuple[str, str | None, str]]:
        for name, value in node.value:
            line, *below = text.splitlines()[name.start_mark.line :]
            continued = itertools.takewhile(lambda each: re.match(r" +# ", each), below)
            help = " ".join(each.partition(" # ")[2] for each in [line, *continued])
            is_section = isinstance(value, yaml.MappingNode) and value.value and name.value != "spaces"
            if is_section and name.value != "hydra":
                yield f"{key}{name.value}", None, help
                yield from walk(value, f"{key}{name.value}.")
            elif name.value not in ("defaults", "_target_", "hydra"):
                written = (
                    "" if name.value == "spaces" else text[value.start_mark.index : value.end_mark.index]
                )
                yield f"{key}{name.value}", " ".join(written.split()), help

    return walk(yaml.compose(text), prefix)


def introduction(path: Path) -> str:
    """The comment at the top of a file. Its first line is a paragraph by itself."""
    lines = path.read_text(encoding="utf-8").splitlines()
    first, *rest = (line[2:] for line in itertools.takewhile(lambda line: line.startswith("#"), lines))
    return _plain("\n".join([first, "", *rest])).strip()


def _image(name: str) -> str:
    exists = (PAGE.parent / "images" / f"{name}.png").exists()
    return f'<img src="images/{name}.png" alt="The screen of {name}" height="160">' * exists


def _table(path: Path, prefix: str, keys: dict[str, str], needs: dict[str, str]) -> str:
    rows = []
    for key, value, help in entries(path, prefix):
        takes = "number" if key.startswith("env.rewards.") else keys.get(key, "")
        if value is not None:
            rows.append([f"`{key}`", value and f"`{value}`", takes, needs.get(key, ""), help])
        elif needs.get(key):
            rows.append([f"`{key}.*`", "", "", needs[key], help])
    columns = [0, 1, 2, 3, 4] if any(row[3] for row in rows) else [0, 1, 2, 4]
    head, *body = (
        f"| {' | '.join(row[i] if i < 3 else _plain(row[i]) for i in columns)} |"
        for row in [["Key", "Value", "Takes", "Needs", "Meaning"], *rows]
    )
    return "\n".join([head, "|---" * len(columns) + "|", *body]) if rows else ""


def _plain(text: str) -> str:
    return text.replace("|", "\\|").replace("<", "\\<")


def page() -> str:
    general, needs = allowed(RunSettings, ""), needed(RunSettings, "")
    parts = [HEAD, "## General", _table(BUILT_IN / "config.yaml", "", general, needs)]
    curves = BUILT_IN / "_curves.yaml"
    parts += ["## schedule", introduction(curves), _table(curves, "schedule.", general, needs)]
    for group in GROUPS:
        keys = {name: keys_of(group, name) for name in LIBRARY.options(group)}
        shared = {key: words for each in keys.values() for key, words in each.items()}
        parts += [f"## {group}", f"Each key here needs {needs[group]}." if needs.get(group) else ""]
        for path in (paths := sorted((BUILT_IN / group).glob("*.yaml"))):
            parents = parents_of(group, path.stem)
            links = ", ".join(f"[`{name}`](#{group}{name})" for name in parents)
            about = [introduction(path), _image(path.stem), f"This file builds on {links}." * bool(parents)]
            is_at_root = any(path.stem + AT_THE_ROOT in each.read_text("utf-8") for each in paths)
            prefix, takes = ("", general) if is_at_root else (f"{group}.", keys.get(path.stem, shared))
            table = _table(path, prefix, takes, needed_in_file(group, path.stem))
            parts += [f"### `{group}/{path.stem}`", *about, table]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
