"""Levels: a level is a set of overrides of the `env` section."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rlrun.config.as_typed import settings_in
from rlrun.config.layers import changed, flattened
from rlrun.envs.spec import EnvSpec, Solved
from rlrun.errors import UserError
from rlrun.redaction import redacted

Level = dict[str, Any]
FIXED = ("name", "_target_", "game", "factory", "wrappers", "num_envs", "precision", "scale_actions")


def on_level(section: dict[str, Any], level: Level) -> dict[str, Any]:
    """The `env` section with a level's overrides. Keys may be dotted or nested, with `env.` or without."""
    rooted = {re.sub(r"^(?!env(\.|$))", "env.", str(key)): value for key, value in level.items()}
    changes = {key.removeprefix("env."): value for key, value in settings_in(rooted)}
    for key, value in changes.items():
        if key.partition(".")[0] in (*FIXED, "env") or (
            key == "id" and ":" in str(value) and value != section.get("id")
        ):
            raise UserError(f"{key}={value} cannot change from one level to the next.")
    return changed(section, changes)


def described(level: Level) -> str:
    return (
        " ".join(
            f"env.{key.removeprefix('env.')}={value}" for key, value in redacted(flattened(level)).items()
        )
        or "env"
    )


def refuse_trained_on(levels: Sequence[Level], held_out: list[EnvSpec], trained: list[EnvSpec]) -> None:
    for level, spec in zip(levels, held_out, strict=True):
        if _task(spec) in map(_task, trained):
            raise UserError(
                f"eval.held_out: the level {described(level)} is also trained on, so it is not held out."
            )


def _task(spec: EnvSpec) -> EnvSpec:
    """A level's spec without the settings that only affect how it is run."""
    return replace(spec, num_envs=1, max_episode_steps=None, solved=Solved())
