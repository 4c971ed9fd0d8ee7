"""Decides which agents are compatible with which environments."""

from dataclasses import dataclass

from rlrun.agents.base import Agent, action_kind
from rlrun.agents.controller import Controller
from rlrun.compiler.jit import Array
from rlrun.envs.base import Envs
from rlrun.envs.exact import Model
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.envs.onehot import OneHotSpace
from rlrun.envs.spaces import HasSpaces, Spaces
from rlrun.envs.spec import Takes
from rlrun.errors import UserError

ACTION_KINDS = {"discrete": "discrete", "bounded": "continuous", "unbounded": "continuous, unbounded"}
IN_PARTS = "whose actions mix choices and numbers, or have more than 4,096 combinations"
NO_STATES = "whose observations are not a finite set of states"


@dataclass(frozen=True)
class Task(HasSpaces):
    """An environment as an agent is told about it. A checkpoint keeps only the spaces."""

    spaces: Spaces
    model: Model | None = None
    every_obs: Array | None = None
    game: str | None = None
    turns: tuple[str, ...] = ()  # in a turn-based game, the seats' names


def task_of(envs: Envs) -> Task:
    return Task(envs.spaces, envs.model(), envs.evaluator.observations, envs.game, envs.turns)


class Mismatch(UserError):
    """The agent cannot play this environment."""

    def __init__(self, message: str, task: Task) -> None:
        super().__init__(message)
        self.task = task


def takes(agent: type[Agent]) -> Takes:
    only_choices = set(agent.actions) == {"discrete"}
    return Takes(
        agent.reads_layout,
        agent.masks,
        "parts" if agent.takes_parts else "choice" if only_choices else "flat",
        issubclass(agent, Controller),
        agent.has_critic,
        agent.central_critic,
        agent.needs in ("states", "model"),
    )


def incompatibility(agent: type[Agent], task: Task) -> str | None:
    """Why the agent cannot train on the task, as a clause about the environment, or None if it can."""
    if (kind := action_kind(task.action_space)) == "parts":
        if not agent.takes_parts:
            return IN_PARTS
    elif kind not in agent.actions:
        return f"whose actions are {ACTION_KINDS[kind]}"
    if agent.game and agent.game != task.game:
        return f"which is not {agent.game}"
    if isinstance(task.obs_space, MultiAgentSpace) and task.obs_space.mask and not agent.masks:
        return "whose actions are masked"
    if task.layout.sets and not agent.reads_layout:
        return "whose observations hold sets"
    if task.turns and (agent.needs == "players" or agent.central_critic):
        return "whose players take turns"
    has_mask = task.spaces.converter and task.spaces.converter.mask_source
    if task.turns and has_mask and not (agent.masks and agent.reads_layout):
        return "whose actions are masked"
    if agent.needs == "players" or agent.central_critic:
        return None if isinstance(task.obs_space, MultiAgentSpace) else "which has one learner"
    if agent.needs == "one player":
        return "which has several players" if isinstance(task.obs_space, MultiAgentSpace) else None
    if agent.needs and not isinstance(task.obs_space, OneHotSpace):
        return NO_STATES
    if agent.needs == "model" and task.model is None:
        return "whose rules are not known as a table"
    return None
