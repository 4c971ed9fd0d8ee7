"""What the reader asks of a report: which score, against what, under which names, and on which scale."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from rlrun.config.user_files import reading_yaml
from rlrun.errors import UserError, suggest

SCALES = ("random", "runs")
Given = str | os.PathLike[str] | Mapping[str, Any] | None  # a file's path, or what such a file would hold


@dataclass(frozen=True)
class Question:
    score: str | None = None  # None is the sweeps' objective, or else the best checkpoint's return
    minimise: bool = False
    baseline: str | None = None
    labels: dict[str, str] = field(default_factory=dict)  # in order. An empty name keeps the default one.
    scale: str | None = None  # one of SCALES, or "given" for `references`. None is "random".
    references: dict[str, tuple[float, float]] = field(default_factory=dict)  # the scores for 0 and 1


def question_of(
    score: str | None, minimise: bool, baseline: str | None, labels: Given, normalise: Given
) -> Question:
    """Reads and checks the options of `rlrun report`, before any run is read."""
    if minimise and not score:
        raise UserError("--minimise needs the metric that should be low. Add --score NAME.")
    names = dict(_names(labels)) if labels is not None else {}
    if normalise is None or normalise in SCALES:
        return Question(score, minimise, baseline, names, normalise and str(normalise))
    if isinstance(normalise, str) and not Path(normalise).expanduser().exists():
        hint = suggest(normalise, SCALES, "Give random, runs, or a YAML file of reference scores.")
        raise UserError(f"--normalise {normalise} is neither a choice nor a file. {hint}")
    return Question(score, minimise, baseline, names, "given", dict(_references(normalise)))


def _names(given: Given) -> Iterator[tuple[str, str]]:
    for place, label, name in _entries("--labels", given, "agent=dqn: DQN"):
        if not isinstance(name, str | None):
            raise UserError(f"{place}: the name for {label} should be text. Put it in quotes.")
        yield re.sub(r"^env(\.id)?=(?=\S+$)", "", label), " ".join((name or "").split())


def _references(given: Given) -> Iterator[tuple[str, tuple[float, float]]]:
    for place, environment, scores in _entries("--normalise", given, "catcher: [-4, 120]"):
        try:
            zero, one = map(float, scores if isinstance(scores, list | tuple) else ())
        except (TypeError, ValueError):
            zero = one = math.nan
        if not math.isfinite(one - zero) or zero == one:
            raise UserError(
                f"{place}: {environment} needs two different numbers, the scores that count as 0 and as 1, "
                f"as in `{environment}: [-4, 120]`."
            )
        yield environment, (zero, one)


def _entries(flag: str, given: Any, example: str) -> Iterator[tuple[str, str, Any]]:
    """Each key and value of a dict or a YAML file, after the place that a complaint about it should name."""
    if isinstance(given, Mapping):
        yield from ((flag, str(key), value) for key, value in given.items())
        return
    if not isinstance(given, str | os.PathLike):
        raise UserError(f"{flag} takes the path of a YAML file, or in Python a dict, and not {given!r:.80}.")
    path, seen = Path(given).expanduser(), set()
    if not path.is_file():
        raise UserError(f"{flag} {path} is not a file. It should hold lines such as `{example}`.")
    with reading_yaml(path) as text:
        # This loader leaves every value as text, so that a name such as `No` or `0.10` stays as written.
        root = yaml.compose(text, yaml.BaseLoader)
        if not isinstance(root, yaml.MappingNode) or any(
            not isinstance(key.value, str) for key, _ in root.value
        ):
            raise UserError(
                f"{flag} {path} should hold lines such as `{example}`, with a space after the colon."
            )
        values = yaml.load(text, yaml.BaseLoader)
    for key, _ in root.value:
        place = f"{path}, line {key.start_mark.line + 1}"
        if key.value in seen:
            raise UserError(f"{place}: {key.value} is there twice.")
        seen.add(key.value)
        yield place, key.value, values[key.value]
