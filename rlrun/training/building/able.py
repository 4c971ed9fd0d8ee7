"""Finds which of the agents in a library can train on an environment."""

import contextlib
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlrun.agents.base import Agent
from rlrun.agents.controller import Controller
from rlrun.config.library import Library
from rlrun.envs.spaces import Spaces
from rlrun.errors import UserError
from rlrun.importing import import_class
from rlrun.training.building.check import env_spec, task_for
from rlrun.training.building.data import data_in
from rlrun.training.building.fit import Task, incompatibility, takes
from rlrun.training.building.presets import EMULATED


def agent_classes(library: Library) -> dict[str, type[Agent]]:
    """The class of every agent whose file can be loaded, by name."""
    classes = {}
    for name in library.options("agent"):
        with contextlib.suppress(UserError):
            target = library.values([f"agent={name}"])["agent"].get("_target_")
            classes[name] = import_class(target, "agent._target_", Agent)
    return classes


def agents_that_can(values: dict[str, Any], known: Task, library: Library) -> str:
    """The names of the agents that can train on an environment, as text.

    An outside environment's spaces are converted to suit each agent.
    """
    spec, names = env_spec(values["env"], data=data_in(values)), []
    for name, agent in agent_classes(library).items():
        if agent is Controller:  # it can play only with a function that was written for the task
            continue
        if (agent.offline or not spec.simulates) and not (agent.offline and values["data"]["path"]):
            continue
        suited = spec.for_agent(takes(agent))
        names += [name] * (not incompatibility(agent, known if suited is spec else task_for(suited)))
    return ", ".join(names)


def able_agents(agents: dict[str, type[Agent]], task: Task) -> list[str]:
    return [name for name, agent in agents.items() if not incompatibility(agent, task)]


def env_task(name: str, library: Library) -> Task | None:
    """The task of the environment with this name, or None if it needs more settings or an extra."""
    if name in EMULATED:  # the spaces are known without starting an emulator
        return Task(Spaces.of(Box(0, 255, (4, 84, 84), np.uint8), Discrete(2)))
    try:
        return task_for(env_spec(library.values([f"env={name}"])["env"]))
    except UserError:
        return None
