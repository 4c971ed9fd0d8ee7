"""Composes a run's config from groups, a preset and what the user typed, each winning over the one before."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlrun.agents.base import Agent
from rlrun.config.as_typed import words_for
from rlrun.config.experiments import with_experiment
from rlrun.config.importing import import_class
from rlrun.config.library import BY_NAME, GROUPS, SWEEP_KEYS, Library
from rlrun.config.overrides import changed, differ, flattened, key_of, parse_overrides, refuse_sweep
from rlrun.envs.layout import Layout
from rlrun.errors import UserError
from rlrun.training.building.check import Config, check, env_spec, task_for
from rlrun.training.building.fit import Mismatch, Task, obstacle, takes
from rlrun.training.building.kinds import defaults_for
from rlrun.training.building.presets import EMULATED, find_preset

MEMORIES, ENCODERS = ("gru", "lstm"), ("mlp", "cnn", "grid", "nature_cnn")


def compose(words: Sequence[str], library: Library | None = None, allow_faults: bool = False) -> Config:
    """`allow_faults` is for the later jobs of a sweep that has begun with them. See `Config.faults`."""
    library = library or Library()
    words, is_sweep = with_experiment(words, library)
    if is_sweep:
        raise UserError(
            "This experiment is a sweep, and only one run is wanted here. "
            "Start it by itself, with `rlrun train` or rlrun.sweep."
        )
    with library.naming_files(words):
        return replace(
            _compose(words, library, allow_faults), overrides=tuple(words), flags=tuple(library.flags)
        )


def _compose(words: Sequence[str], library: Library, allow_faults: bool) -> Config:
    overrides, typed = for_hydra(words, library)
    values = library.values(overrides)
    if library.is_one_file():  # such as a run's own config, whose preset has been applied already
        return _check_new(values, values["preset"] or None, allow_faults)

    # Which network and preset suit the run depends on the environment, so the config is composed again.
    preset, untuned = typed.get("preset", values["preset"]), flattened(values)
    preset, own_keys = find_preset(values, library) if preset == BY_NAME else (preset, ())
    defaults, spoken_for = None, list(overrides)
    if preset:
        library.require("preset", preset)
    elif defaults := defaults_for(values, overrides, library):
        overrides = [f"++{word}" for word in words_for(defaults.values)] + overrides
        values = library.values(overrides)
    values = _tuned(values, [f"preset@_global_={preset}"] * bool(preset), overrides, typed, library)
    values = changed(values, {key: untuned[key] for key in untuned if key in own_keys})
    if any(line.startswith("++schedule.epsilon") for line in spoken_for):  # what is typed takes effect
        values = _with_epsilon(values, overrides)

    try:
        config = _check_new(values, preset, allow_faults)
    except Mismatch as error:
        agents = agent_classes(library).items()
        able = [
            name
            for name, agent in agents
            if not obstacle(agent, task_for_agent(values["env"], agent, error.task))
        ]
        raise UserError(f"{error} Agents that can: {', '.join(able)}.") from None
    notes = [
        f"{place}: the preset sets {key}={value}, in place of {untuned[key]}. To drop it, add '~preset'."
        for key, value in flattened(values).items()
        if preset and differ(untuned.get(key, value), value) and (place := library.place_outside_presets(key))
    ]
    tuned = {key: value for key, value in flattened(values).items() if untuned.get(key) != value}
    if defaults and (taken := {key: tuned[key] for key in defaults.values if key in tuned}):
        notes.append(
            f"Defaults for {defaults.kind}: {' '.join(words_for(taken))}. To drop them: auto_defaults=false."
        )
    if config.run.train.init_from:
        config = replace(
            config, chosen=frozenset({*map(key_of, spoken_for), *library.keys_chosen(spoken_for)})
        )
    return replace(config, notes=tuple(notes))


def _check_new(values: dict[str, Any], preset: str | None, allow_faults: bool) -> Config:
    config = check({key: value for key, value in values.items() if key != "sweep"} | {"preset": preset})
    if not allow_faults:
        config.refuse_faults(limit_is_set=bool(values["env"].get("max_episode_steps")))
    return config


def _tuned(
    plain: dict[str, Any], preset: list[str], overrides: list[str], typed: dict[str, Any], library: Library
) -> dict[str, Any]:
    """A preset tunes the network that it names, or else the one that suits the observation.

    It says nothing about another one, unless that is a memory, which comes after the same encoder.
    """
    suited, chosen = _suited_network(plain), plain["network"]["name"]
    tuned = _network_of_preset(suited, preset, overrides, library)
    is_a_choice, more = tuned in library.options("network"), []
    if "network" not in typed and chosen == "mlp":  # left to us
        chosen = tuned if is_a_choice else suited
        more = [f"network={chosen}"] * (chosen != "mlp")
    values = _with_preset([*more, *preset], overrides, plain, typed, library) if more or preset else plain
    is_another = "network" in typed or (is_a_choice and values["network"]["name"] != chosen)
    network = (plain if is_another and chosen not in (tuned, *MEMORIES) else values)["network"]
    if "memory" in network and "_target_" not in network:
        encoder = tuned if tuned in ENCODERS else _suited_network(values)
        network = library.unresolved([f"network={encoder}"])["network"] | network
    return values | {"network": network | {"name": chosen}}


def _network_of_preset(suited: str, preset: list[str], overrides: list[str], library: Library) -> str:
    files = [line for line in overrides if not re.match(r"\+\+(?!hydra)|~?network\b", line)]
    suiting = [f"network={suited}"] * (suited != "mlp")
    return library.unresolved([*suiting, *preset, *files])["network"].get("name", suited)


def _suited_network(values: dict[str, Any]) -> str:
    spec = env_spec(values["env"])
    layout = task_for(spec).layout
    # A grid can do without convolutions, which the compiled engine lacks.
    if not layout.has_images or (values["agent"].get("engine") == "compiled" and layout.divisors() is None):
        return "mlp"
    return "grid" if spec.small_images_get_small_kernels and layout.has_only_small_images else "cnn"


def _with_preset(
    more: list[str], overrides: list[str], plain: dict[str, Any], typed: dict[str, Any], library: Library
) -> dict[str, Any]:
    """A preset can name an exploration strategy and tune it. It says nothing about another that is typed."""
    values = library.values([*more, *overrides])
    if (strategy := values["explore"]["name"]) == plain["explore"]["name"]:
        return values
    if "explore" in typed:
        return values | {"explore": plain["explore"]}
    library.require("explore", strategy)
    return library.values([f"explore={strategy}", *more, *overrides])


def _with_epsilon(values: dict[str, Any], overrides: list[str]) -> dict[str, Any]:
    decided = any(line.startswith("++explore.with_epsilon=") for line in overrides)
    if decided or "with_epsilon" not in values["explore"]:
        return values
    return changed(values, {"explore.with_epsilon": True})


def for_hydra(words: Sequence[str], library: Library) -> tuple[list[str], dict[str, Any]]:
    """Returns the overrides to compose with, and the group choices among them. The preset is left out."""
    overrides, typed = [], {}
    for override in parse_overrides(words):
        refuse_sweep(override)
        key, line = override.key_or_group, str(override.input_line)
        value = None if override.is_delete() else override.value()
        if re.match(SWEEP_KEYS, key):
            raise UserError(f"{line} is a setting of sweeps. Add -m.")
        if re.match(r"hydra[./](?!searchpath)", key):
            raise UserError(
                f"{line}: a run does not use Hydra's own settings. Its files go under output_dir=PATH."
            )
        if key in GROUPS and not isinstance(value, dict):
            if value is not None or key not in ("preset", "schedule"):
                library.require(key, value)
            typed[key] = value
        elif override.is_delete() or (library.is_group(key) and key not in GROUPS):
            overrides.append(line)
        else:
            # Hydra would refuse a new key and advise "+", which then lets a typo through. Here every key
            # gets through, to be judged by the schemas.
            overrides.append("++" + line.lstrip("+"))
    choices = [f"{group}={name}" for group, name in typed.items() if group != "preset" and name is not None]
    return [*choices, *overrides], typed


def agent_classes(library: Library) -> dict[str, type[Agent]]:
    """Every agent whose file is sound."""
    classes = {}
    for name in library.options("agent"):
        with contextlib.suppress(UserError):
            target = library.values([f"agent={name}"])["agent"].get("_target_")
            classes[name] = import_class(target, "agent._target_", Agent)
    return classes


def task_for_agent(section: dict[str, Any], agent: type[Agent], known: Task) -> Task:
    """An outside environment's spaces are converted to suit the agent."""
    spec = env_spec(section)
    return known if (suited := spec.for_agent(takes(agent))) is spec else task_for(suited)


def able_agents(agents: dict[str, type[Agent]], task: Task) -> list[str]:
    return [name for name, agent in agents.items() if not obstacle(agent, task)]


def env_task(name: str, library: Library) -> Task | None:
    """None if the environment needs more settings, or an extra."""
    if name in EMULATED:  # known without starting one
        return Task(screen := Box(0, 255, (4, 84, 84), np.uint8), Discrete(2), Layout.of(screen))
    try:
        return task_for(env_spec(library.values([f"env={name}"])["env"]))
    except UserError:
        return None
