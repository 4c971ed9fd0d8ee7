"""Defaults for a Gymnasium environment that has no preset, by its kind of observation and of action."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rlrun.agents.base import action_kind
from rlrun.config.library import Library
from rlrun.config.overrides import as_changes, flattened
from rlrun.envs.gym.spec import GymSpec
from rlrun.envs.layout import choices_of
from rlrun.envs.onehot import OneHotSpace
from rlrun.training.building.check import env_spec, task_for
from rlrun.training.building.fit import Task

OBSERVATIONS = {"vector": "vectors", "states": "a finite set of states", "image": "images or grids"}


class Defaults(NamedTuple):
    kind: str  # in words
    values: dict[str, Any]  # by dotted key


def defaults_for(values: dict[str, Any], overrides: Sequence[str], library: Library) -> Defaults | None:
    """They give way to whatever a file of the user's, or a chosen schedule or network, says."""
    network = values["network"]
    if values.get("auto_defaults") is not True or "memory" in network:
        return None
    if not isinstance(spec := env_spec(values["env"]), GymSpec):
        return None
    lineage = library.lineage("agent", values["agent"]["name"])
    agent = next((name for name, users_keys in lineage if users_keys is None), None)
    observation, action = _kind(task_for(spec))
    names = (f"{agent}_{observation}_{action}", f"{agent}_{observation}")
    if not (name := next((name for name in names if name in library.options("kind")), None)):
        return None
    chosen, has_usual_network = library.keys_chosen(overrides), network["name"] == "mlp"
    typed = flattened(as_changes([line for line in overrides if line.startswith("++schedule")]))
    if any(key.startswith("schedule.lr.") for key in (*chosen, *typed)):
        chosen |= {"schedule.lr.shape"}  # a constant one would ignore the end that the user has set
    return Defaults(
        f"{OBSERVATIONS[observation]} and {action} actions",
        {
            key: value
            for key, value in library.flat_file(f"kind/{name}").items()
            if key not in chosen
            and (not key.startswith("network.") or (has_usual_network and "_target_" not in network))
        },
    )


def _kind(task: Task) -> tuple[str, str]:
    is_states = isinstance(task.obs_space, OneHotSpace)
    observation = "image" if task.layout.has_images else "states" if is_states else "vector"
    space = task.action_space
    only_choices = action_kind(space) == "discrete" or space.shape == (len(choices_of(space)),)
    return observation, "discrete" if only_choices else "continuous"
