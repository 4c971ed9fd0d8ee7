"""Builds the `Setup` that an agent or a policy is made from, out of a run's settings and its task."""

from dataclasses import replace
from typing import Any

from rlrun.agents.base import Agent, Setup
from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.explore.strategy import Strategy
from rlrun.agents.independent import Independent
from rlrun.agents.pqn import PQNSettings
from rlrun.arguments import parse_own
from rlrun.config.switches import Parts, UnusedKeys, switch_off
from rlrun.config.variables import secrets_in
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.envs.onehot import OneHotSpace
from rlrun.errors import UserError
from rlrun.runs.schema import RunSettings
from rlrun.training.building.engines import choose_engine
from rlrun.training.building.fit import NO_STATES, Task
from rlrun.training.building.networks import check_fit, check_memory, network_spec
from rlrun.training.building.sections import env_label, settings_of, target_of


def agent_setup(run: RunSettings, task: Task) -> tuple[type[Agent], Setup[Any]]:
    """The agent's class and its setup. This builds no environment, so a stored policy loads anywhere."""
    agent = target_of(run.agent, "agent", Agent)
    settings: Any = parse_own(agent.Settings, settings_of(run.agent, "agent"), "agent")
    network, memory = network_spec(run.network, task)
    if isinstance(settings, DeepSettings):
        check_fit(settings, network, task.layout, agent.central_critic)
    if (
        isinstance(settings, PQNSettings)
        and settings.layer_norm
        and getattr(network, "norm", None) == "batch"
    ):
        why = "network.norm=batch would be replaced by PQN's layer norm. Add agent.layer_norm=false."
        raise UnusedKeys({"network.norm": why})
    explore = _strategy(run, agent, task)
    if memory:
        check_memory(run, agent, explore[0])
    engine = choose_engine(run, agent, settings, network, memory, explore, task.layout)
    spaces, known = (task.obs_space, task.action_space, task.layout), (task.model, task.every_obs)
    setup = Setup(settings, *spaces, network, engine, run.schedule, run.seed, explore, *known, memory=memory)
    if switch_off(run.schedule, ["anchor"], Parts(agent, setup, None, run)):  # a file may still set it
        setup = replace(setup, schedule=replace(run.schedule, anchor=replace(run.schedule.anchor, start=0.0)))
    secrets = secrets_in({"agent": run.agent, "network": run.network, "explore": run.explore}, "")
    setup = replace(setup, converter=task.spaces.converter, secrets=secrets)
    if isinstance(task.obs_space, MultiAgentSpace) and agent.needs != "players":
        return Independent, replace(setup, player_agent=agent)
    return agent, setup


def _strategy(run: RunSettings, agent: type[Agent], task: Task) -> tuple[type[Strategy], Any]:
    strategy, chosen = target_of(run.explore, "explore", Strategy), f"explore={run.explore['name']}"
    settings = parse_own(strategy.Settings, settings_of(run.explore, "explore"), "explore")
    if strategy is not Strategy and not agent.explores:
        raise UserError(
            f"{chosen} is for dqn, rainbow, q_learning and sarsa, and not for agent={run.agent['name']}."
        )
    if strategy.needs_states(settings) and not isinstance(task.obs_space, OneHotSpace):
        raise UserError(
            f"{chosen} keeps a table, and cannot take {env_label(run.env)}, {NO_STATES}. "
            "Use explore=evalue with explore.counter=network, or explore=softmax."
        )
    return strategy, settings
