"""`--where KEY=VALUE`: chooses runs by their config and their tags."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from rlrun.config.layers import flattened
from rlrun.config.other_tools import suggest_key
from rlrun.config.overrides import parse_overrides
from rlrun.errors import UserError
from rlrun.runs.folder import RunFolder

# The key of a stored config that shows what was chosen for each group.
PARAMS = {group: f"{group}.name" for group in ("env", "agent", "network", "explore")}
PARAMS |= {"schedule": "schedule.lr.shape", "experiment": "tracking.tags.experiment"}


class Condition(NamedTuple):
    key: str
    text: str  # as typed
    values: list[Any]  # the parsed values, any one of which may match

    def holds_for(self, facts: dict[str, Any]) -> bool:
        keys = ["env.name", "env.id"] if self.key == "env" else [self.key]
        return any(self._is_met_by(facts[key]) for key in keys if key in facts)

    def _is_met_by(self, value: Any) -> bool:
        if isinstance(value, str):  # tags are text, even where they look like numbers
            return value in (self.text, *self.text.split(","), *self.values)
        return any(
            value == each and isinstance(value, bool) == isinstance(each, bool) for each in self.values
        )


def conditions(words: Sequence[str]) -> list[Condition]:
    found = []
    for word in words:
        key, equals, text = (part.strip() for part in word.partition("="))
        if not (key and equals):
            raise UserError(f"--where {word} should be KEY=VALUE, as in agent=ppo or tags.group=baseline.")
        values: list[Any] = []
        with contextlib.suppress(UserError):  # a value that Hydra cannot parse is plain text
            (override,) = parse_overrides([f"key={text}"])
            value: Any = override.value()
            values = getattr(value, "list", [value])  # several, if it is A,B
        found.append(
            Condition(
                key if key == "env" else PARAMS.get(key, key),
                text,
                [getattr(value, "text", value) for value in values],
            )
        )
    return found


def own_tags(config: dict[str, Any]) -> dict[str, Any]:
    """The tags that a flattened config sets in `tracking.tags`, by name."""
    return {
        key.removeprefix("tracking.tags."): config[key] for key in config if key.startswith("tracking.tags.")
    }


def facts_of(config: dict[str, Any], tags: dict[str, Any]) -> dict[str, Any]:
    """The config values and tags of a run that conditions are tested against."""
    return config | {f"tags.{name}": value for name, value in (tags | own_tags(config)).items()}


def chosen(wanted: Sequence[Condition], facts: Sequence[dict[str, Any]]) -> list[bool]:
    """Whether each run meets every condition. Raises for a key that no run has."""
    known = {key for each in facts for key in each}
    for condition in wanted if known else ():
        if condition.key not in known and condition.key != "env":
            hint = suggest_key(condition.key, known, "Use a key of the config, or tags.NAME.")
            raise UserError(f"--where {condition.key}={condition.text}: no run has {condition.key}. {hint}")
    return [all(condition.holds_for(each) for condition in wanted) for each in facts]


def folders_where(words: Sequence[str], folders: list[RunFolder]) -> list[RunFolder]:
    """The folders that meet the `--where` conditions. A sweep is kept if any of its jobs is."""
    if not (wanted := conditions(words)):
        return folders
    facts = {}
    for folder in folders:
        with contextlib.suppress(UserError):
            facts[folder] = facts_of(flattened(folder.config()), folder.info()["tags"])
    runs = [folder for folder in facts if not folder.is_sweep]
    kept = {
        run for run, holds in zip(runs, chosen(wanted, [facts[run] for run in runs]), strict=True) if holds
    }
    sweeps = {run.info()["sweep"] for run in kept}
    return [folder for folder in folders if folder in kept or folder.path.name in sweeps]
