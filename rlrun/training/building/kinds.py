"""Defaults by kind of task, which a run uses when it has no preset.

`kind/<agent>.yaml` makes an agent's learning the same in any units. On a Gymnasium environment,
`kind/<agent>_<observation>[_<action>].yaml` then tunes it.
"""

import contextlib
from typing import Any

from gymnasium.spaces import Discrete

from rlrun.agents.base import Agent, action_kind
from rlrun.config.layers import Layer, Merged, Origin, Rank, flattened, merge
from rlrun.config.library import BY_NAME, Library
from rlrun.config.parsing import plain_value
from rlrun.data.no_env import logged_bounds
from rlrun.data.reading import read
from rlrun.envs.gym.spec import GymSpec
from rlrun.envs.layout import choices_of
from rlrun.envs.onehot import MOST_STATES, OneHotSpace
from rlrun.envs.spec import EnvSpec, OutsideSpec
from rlrun.errors import UserError
from rlrun.runs.checkpoint import Checkpoint
from rlrun.training.building.data import data_in
from rlrun.training.building.fit import Task, takes
from rlrun.training.building.networks import has_frozen_weights
from rlrun.training.building.presets import lineage
from rlrun.training.building.sections import target_of

BY_KIND = "Defaults for "
WINNER = "The winner of the sweep"  # the first words of the preset that a sweep writes
MANY_STATES = 1000
MUCH_DATA = 200_000  # steps
GUARDS = ("agent.normalise_advantage", "agent.max_grad_norm")
OBSERVATIONS = {
    "vector": "vectors",
    "states": "a finite set of states",
    "image": "images or grids",
    "goals": "goals",
}


def takes_kind(
    spec: EnvSpec,
    values: dict[str, Any],
    name: str | None,
    preset: list[Layer],
    library: Library,
    is_offline: bool,
) -> bool:
    """Whether a run gets the defaults by kind.

    A user's own preset for their own environment still gets them, so that it keeps their scaling. A sweep's
    winner does not, since its preset lists every value that sets it apart.
    """
    if values.get("auto_defaults") is not True or (_is_our_game(spec, values["env"]) and not is_offline):
        return False
    is_own = (is_offline or isinstance(spec, OutsideSpec)) and all(
        layer.origin.rank == Rank.OWN_PRESET for layer in preset
    )
    return not name or (is_own and not library.description("preset", name).startswith(WINNER))


def by_kind(
    spec: EnvSpec,
    task: Task,
    merged: Merged,
    values: dict[str, Any],
    parent: Checkpoint | None,
    library: Library,
) -> list[Layer]:
    """The layers of the defaults by kind.

    `merged` has the layers so far, and `values` its resolved values.
    """
    agents, preset = lineage(list(merged.layers))[-1:], values["preset"] not in (None, BY_NAME)
    is_states, space = isinstance(task.obs_space, OneHotSpace), task.action_space
    observation = "image" if task.layout.has_images else "states" if is_states else "vector"
    only_choices = action_kind(space) == "discrete" or space.shape == (len(choices_of(space)),)
    action, known = "discrete" if only_choices else "continuous", library.options("kind")
    names = [agent for agent in agents if agent in known]
    if isinstance(spec, GymSpec) and not preset and "memory" not in values["network"]:
        # The share itself is not asked, so that a run with hindsight and one without differ in nothing else.
        has_replay = "agent.replay.hindsight" in flattened(values)
        if observation == "vector" and has_replay and spec.has_goals and not spec.hindsight_obstacle():
            observation = "goals"
        tuned = [f"{agent}_{observation}{end}" for agent in agents for end in (f"_{action}", "")]
        names += [name for name in tuned if name in known][:1]
    if not parent and _has_a_large_table(spec, values):
        names.append("_large_table")
    if not (files := [layer for name in names for layer in library.choice("kind", name)]):
        return []
    origin = Origin(Rank.TUNING, f"{BY_KIND}{OBSERVATIONS[observation]} and {action} actions")
    own = [layer for layer in files if layer.origin.rank != Rank.TUNING]
    ours = Layer(merge(layer for layer in files if layer not in own).values, origin)
    needless = {
        "schedule.discount": values["train"].get("episodes"),  # the run may end long before its budget
        # Unscaled rewards need the usual advantage normalisation and gradient clipping.
        **dict.fromkeys(GUARDS, _has_raw_rewards(merged, parent)),
        "network": "_target_" in values["network"],
        "env.scale_actions": only_choices or "scale_actions" not in values["env"],
        "agent.bound_penalty": only_choices,
        "agent.normalise_obs": not _has_numbers(task) or has_frozen_weights(values["network"], task),
        **dict.fromkeys(["agent.v_min", "agent.v_max"], not values["agent"].get("distributional")),
    }
    return [layer.without(list(filter(needless.get, needless))) for layer in [ours, *own]]


def learns_offline(values: dict[str, Any]) -> bool:
    with contextlib.suppress(UserError):  # checking the config will say what is wrong
        return bool(target_of(values["agent"], "agent", Agent).offline)
    return False


def by_data(spec: EnvSpec, task: Task, values: dict[str, Any], library: Library) -> list[Layer]:
    """An offline agent's layers that follow from its data: its size, and its kind and range of actions."""
    if not (data := data_in(values)).path:
        return []
    log, layers = read(data), []
    if (is_much := log.steps >= MUCH_DATA) or task.layout.has_images:
        what = f"{MUCH_DATA:,} recorded steps or more" if is_much else "recorded images"
        layer = Layer(merge(library.choice("kind", "_much_data")).values, Origin(Rank.TUNING, BY_KIND + what))
        needless = ["network"] * ("_target_" in values["network"]) if is_much else ["network", "train"]
        layers.append(layer.without(needless))
    if "expectile" in values["agent"] and action_kind(task.action_space) == "discrete":
        origin = Origin(Rank.TUNING, f"{BY_KIND}recorded choices")
        layers.append(Layer(merge(library.choice("kind", "_logged_choices")).values, origin))
    if isinstance(spec, GymSpec) and not spec.actions.is_bounded:
        bounds = plain_value(logged_bounds(log, spec.actions))
        origin = Origin(Rank.TUNING, f"{BY_KIND}actions without bounds, from the data's range")
        layers.append(Layer({"env": {"action_bounds": bounds}}, origin))
    return layers


def _has_a_large_table(spec: EnvSpec, values: dict[str, Any]) -> bool:
    """Whether a built-in agent with a table would spend its time on one-hot vectors that it never reads."""
    is_ours = all(str(values[group].get("_target_")).startswith("rlrun.") for group in ("agent", "explore"))
    if not (is_ours and isinstance(spec, GymSpec) and values["explore"].get("counter") != "network"):
        return False
    space = spec.converter.observations.outside
    is_large = isinstance(space, Discrete) and MANY_STATES < space.n <= MOST_STATES
    return is_large and takes(target_of(values["agent"], "agent", Agent)).states


def _has_raw_rewards(merged: Merged, parent: Checkpoint | None) -> bool:
    if (origin := merged.origins.get("agent.normalise_reward")) and origin.rank > Rank.TUNING:
        return not merged.values["agent"]["normalise_reward"]
    return parent is not None and parent.config["agent"].get("normalise_reward") is False


def _is_our_game(spec: EnvSpec, section: dict[str, Any]) -> bool:
    """Whether the environment is a built-in game, on which the agents' own files are tuned.

    Such a game's features share scales, which standardising would lose.
    """
    classes = section["_target_"], section.get("game", "rlrun.")
    return not isinstance(spec, OutsideSpec) and all(str(name).startswith("rlrun.") for name in classes)


def _has_numbers(task: Task) -> bool:
    """Whether observations need normalising. One-hot states, pixels and grids of byte codes have no units."""
    parts = [task.layout.parts[name] for name in task.layout.normalisable]
    is_codes = all(part.spatial and part.dtype == "uint8" for part in parts)
    return not (is_codes or isinstance(task.obs_space, OneHotSpace))
