"""Checks plain config values, and turns them into the typed parts that a run is built from."""

import contextlib
import dataclasses
import inspect
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gymnasium.spaces import Box

from rlrun.agents.base import Agent, Setup
from rlrun.agents.explore.rule import Rule
from rlrun.agents.independent import Independent
from rlrun.agents.learner import LearnerSettings
from rlrun.config.fit import NO_STATES, Mismatch, Task, obstacle, task_of
from rlrun.config.levels import Level, described, on_level, refuse_trained_on
from rlrun.config.limits import check_sizes
from rlrun.config.schema import RunSettings
from rlrun.envs.base import EnvSpec
from rlrun.envs.joint import Joint
from rlrun.envs.numbered import Numbered
from rlrun.envs.spaces import is_picture
from rlrun.envs.world import WorldSpec
from rlrun.errors import UserError, suggest
from rlrun.networks.engine import Engine
from rlrun.networks.spec import Layers, NetworkSpec, OwnModule
from rlrun.settings import import_class, parse, plain

LABELS = ("name", "_target_")  # keys of a section that say what it is, and are not its settings


@dataclass(frozen=True)
class Config:
    values: dict[str, Any]  # as stored: complete, with what `auto` and null came to
    run: RunSettings
    env: EnvSpec  # what is evaluated on: the last level
    agent: type[Agent]
    setup: Setup
    levels: list[EnvSpec]  # trained on, in order; without `train.levels`, that is `env` alone
    held_out: list[EnvSpec]
    opponents: dict[str, Any] = dataclasses.field(default_factory=dict)  # stored policies, by their RUN
    notes: tuple[str, ...] = ()  # for the user, when a run starts


def check(values: dict[str, Any]) -> Config:
    run = parse(RunSettings, values)
    base = env_spec(run.env)
    levels = _levels(run, "train.levels", run.train.levels) or [base]
    held_out = _levels(run, "eval.held_out", run.eval.held_out)
    env = levels[-1]
    task = task_for(env)
    _check_levels(run, levels, held_out, task)
    if reason := obstacle(_target(run.agent, "agent", Agent), task):
        raise Mismatch(f"agent={run.agent['name']} cannot play {env_label(run.env)}, {reason}.", task)
    _check_solved(run, env, task)
    agent, setup = agent_setup(run, task)
    check_sizes(setup.settings, setup.network, task.obs_space, env)
    frames = 1 if isinstance(task.obs_space, Joint) else env.frame_stack or 1  # a row holds all of its own
    setup = replace(setup, num_envs=env.num_envs, frame_stack=frames)
    used_engine = {"engine": setup.engine.name} if isinstance(setup.settings, LearnerSettings) else {}
    has_convolutions = is_picture(setup.obs_space) and setup.engine.name == "torch"
    run = replace(
        run,
        name=run.name or f"{run.agent['name']}-{env_label(run.env)}-seed{run.seed}",
        device=setup.engine.device,
        threads=run.threads or (cores() if has_convolutions else 1),
        env=_labels(run.env) | plain(base) | _left_to_levels(run),
        agent=_labels(run.agent) | plain(setup.settings) | used_engine,
        explore=_labels(run.explore) | plain(setup.explore[1]),
        network=_labels(run.network) | _network_values(run.network, setup.network),
        eval=replace(run.eval, selection_episodes=run.eval.selection_episodes or min(run.eval.episodes, 20)),
    )
    return Config(plain(run), run, env, agent, setup, levels, held_out)


def _levels(run: RunSettings, key: str, levels: Sequence[Level]) -> list[EnvSpec]:
    try:
        return [env_spec(on_level(run.env, level)) for level in levels]
    except UserError as error:
        raise UserError(f"{key}: {error}") from None


def _left_to_levels(run: RunSettings) -> dict[str, Any]:
    """A time limit that is null stays so, since each level may have its own."""
    return (
        {"max_episode_steps": run.env.get("max_episode_steps")}
        if run.train.levels or run.eval.held_out
        else {}
    )


def _check_levels(run: RunSettings, levels: list[EnvSpec], held_out: list[EnvSpec], task: Task) -> None:
    refuse_trained_on(run.eval.held_out, held_out, levels)
    wanted, stack = (task.obs_space.shape, task.action_space), levels[-1].frame_stack
    for level, spec in zip(run.train.levels[:-1] + run.eval.held_out, levels[:-1] + held_out, strict=True):
        other = task_for(spec)
        if (other.obs_space.shape, other.action_space) != wanted or spec.frame_stack != stack:
            raise UserError(
                f"The level {described(level)} has observations of shape {other.obs_space.shape} "
                f"and the actions {other.action_space}. "
                f"One agent plays all levels, and the last has {wanted[0]} and {wanted[1]}."
            )


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def env_label(env: dict[str, Any]) -> str:
    return str(env["id"]).rpartition(":")[2] if env["name"] in ("gym", "pettingzoo") else env["name"]


def env_spec(section: dict[str, Any]) -> EnvSpec:
    spec = parse(_target(section, "env", EnvSpec), _settings(section), "env.")
    if spec.num_envs > spec.most_envs:
        raise UserError(
            f"env.num_envs={spec.num_envs}: the limit for this environment is {spec.most_envs:,}."
        )
    return spec.filled_in()


def task_for(env: EnvSpec) -> Task:
    with contextlib.closing(env.build(1, "train")) as envs:
        return task_of(envs)


def agent_setup(run: RunSettings, task: Task) -> tuple[type[Agent], Setup]:
    """Needs no environment, so that a stored policy loads anywhere."""
    agent = _target(run.agent, "agent", Agent)
    settings: Any = parse(agent.Settings, _settings(run.agent), "agent.")
    network = _network_spec(run.network, task.obs_space)
    if isinstance(settings, LearnerSettings):
        _check_fit(settings, network, task.obs_space)
    explore = _rule(run, agent, task)
    engine = _choose_engine(settings, network, run.device, explore[1])
    spaces, known = (task.obs_space, task.action_space), (task.model, task.every_obs)
    setup = Setup(settings, *spaces, network, engine, run.schedule, run.seed, 1, 1, explore, *known)
    if not isinstance(task.obs_space, Joint):
        return agent, setup
    setup = replace(setup, mask=task.obs_space.mask)
    return (agent, setup) if agent.needs == "players" else (Independent, replace(setup, each=agent))


def _rule(run: RunSettings, agent: type[Agent], task: Task) -> tuple[type[Rule], Any]:
    rule, chosen = _target(run.explore, "explore", Rule), f"explore={run.explore['name']}"
    settings = parse(rule.Settings, _settings(run.explore), "explore.")
    if rule is not Rule and not agent.explores:
        raise UserError(
            f"{chosen} is for dqn, rainbow, q_learning and sarsa, and not for agent={run.agent['name']}."
        )
    if rule.needs_states(settings) and not isinstance(task.obs_space, Numbered):
        raise UserError(
            f"{chosen} keeps a table, and cannot take {env_label(run.env)}, {NO_STATES}. "
            "Use explore=evalue with explore.counter=network, or explore=softmax."
        )
    return rule, settings


def _check_solved(run: RunSettings, env: EnvSpec, task: Task) -> None:
    by_policy = env.solved.by == "policy"
    if by_policy and not isinstance(env, WorldSpec):
        raise UserError("env.solved.by=policy needs a small world. Use mean or each, with env.solved.goal.")
    judged = task.every_obs is not None if by_policy else env.solved.goal is not None
    if not judged and (run.train.stop_when_solved or env.solved.by == "each"):
        raise UserError(
            "Nothing says when this task is solved. Add env.solved.by=mean env.solved.goal=RETURN."
        )


def _labels(section: dict[str, Any]) -> dict[str, Any]:
    return {key: section[key] for key in LABELS if key in section}


def _settings(section: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in section.items() if key not in LABELS}


def _target(section: dict[str, Any], group: str, base: type[Any]) -> Any:
    if "_target_" not in section:
        raise UserError(
            f"{group}={section.get('name')} names no class. Its YAML file needs `_target_: module.Class`, "
            "or `defaults: [NAME, _self_]` to build on another, even on the one that it replaces."
        )
    return import_class(section["_target_"], f"{group}._target_", base)


def _network_spec(section: dict[str, Any], obs_space: Box) -> NetworkSpec:
    options = _settings(section)
    if "_target_" not in section:
        layers = parse(Layers, options, "network.")
        try:
            layers.features(obs_space.shape[1:] if isinstance(obs_space, Joint) else obs_space.shape)
        except ValueError as error:
            raise UserError(f"network={section['name']} does not fit: {error}. Try network=mlp.") from None
        return layers

    from torch import nn

    module = _target(section, "network", nn.Module)
    signature = inspect.signature(module)
    # `network._target_=...` lands among the built-in network's keys, which the module need not take.
    ours = {field.name for field in dataclasses.fields(Layers)}
    options = {key: value for key, value in options.items() if key in signature.parameters or key not in ours}
    try:
        signature.bind(obs_space.shape, 1, **options)
    except TypeError as error:
        unknown = [
            suggest(key, list(signature.parameters)[2:]) for key in options if key not in signature.parameters
        ]
        call = f"{module.__name__}(obs_shape, outputs, **the other network keys)"
        raise UserError(
            f"network._target_ is called as {call}: {error}. {' '.join(unknown)}".strip()
        ) from None
    return OwnModule(module, options)


def _network_values(section: dict[str, Any], spec: NetworkSpec) -> dict[str, Any]:
    if isinstance(spec, OwnModule):
        return spec.options
    return {key: value for key, value in plain(spec).items() if key in section}


def _check_fit(settings: LearnerSettings, network: NetworkSpec, obs_space: Box) -> None:
    if settings.normalise_obs and is_picture(obs_space):
        raise UserError("agent.normalise_obs=true is not for pictures, which are scaled to [0, 1] already.")
    if getattr(settings, "noisy", False) and isinstance(network, OwnModule):
        raise UserError(
            "agent.noisy=true needs a built-in network. Use agent.noisy=false with your own module."
        )
    if isinstance(network, Layers) and network.norm == "batch" and getattr(settings, "batch_size", 2) < 2:
        raise UserError("network.norm=batch needs agent.batch_size=2 or more.")


def _choose_engine(settings: Any, network: NetworkSpec, device: str, explore: Any) -> Engine:
    if not isinstance(settings, LearnerSettings):
        if getattr(explore, "counter", None) == "network":
            return Engine("torch", _torch_device(device)) if network.needs_torch() else Engine("compiled")
        return Engine("none", "cpu" if device == "auto" else _torch_device(device))
    lacking = (
        settings.needs_torch()
        or network.needs_torch()
        or (device not in ("auto", "cpu") and f"device={device}")
    )
    if settings.engine == "compiled" and lacking:
        raise UserError(
            f"agent.engine=compiled cannot run {lacking}. Use agent.engine=auto or agent.engine=torch."
        )
    if settings.engine != "torch" and not lacking:
        return Engine("compiled")
    return Engine("torch", _torch_device(device))


def _torch_device(device: str) -> str:
    if device == "cpu":
        return device
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    index = int(device.partition(":")[2] or 0)
    if not (torch.backends.mps.is_available() if device == "mps" else index < torch.cuda.device_count()):
        raise UserError(f"device={device}: PyTorch finds no such device here. Use device=cpu or device=auto.")
    return device
