"""Checks the `network` section, and that it suits the agent and the environment."""

import contextlib
import dataclasses
import inspect
from typing import Any

from gymnasium.spaces import Discrete

from rlrun.agents.base import Agent, Setup
from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.explore.strategy import Strategy
from rlrun.arguments import prepared
from rlrun.config.parsing import parse, plain
from rlrun.config.switches import UnusedKeys
from rlrun.envs.layout import Layout
from rlrun.errors import UserError, suggest
from rlrun.networks.engine import Engine
from rlrun.networks.spec import Layers, MemorySpec, NetworkSpec, OwnModule, Shape
from rlrun.runs.schema import RunSettings
from rlrun.training.building.fit import Task
from rlrun.training.building.sections import settings_of, target_of


def network_spec(section: dict[str, Any], task: Task) -> tuple[NetworkSpec, MemorySpec | None]:
    options = settings_of(section, "network")
    # A user's module may have an option of the same name.
    is_ours = "_target_" not in section or (
        isinstance(options.get("memory"), dict) and "cell" in options["memory"]
    )
    if not is_ours or (memory := options.pop("memory", None)) is None:
        return _layers_or_module(section, options, task), None
    if not (isinstance(memory, dict) and "cell" in memory):
        why = f"network.memory={memory} is for a network with memory. Add network=gru or network=lstm."
        raise UnusedKeys({"network.memory": why})
    return _layers_or_module(section, options, task), parse(MemorySpec, memory, "network.memory.")


def _layers_or_module(section: dict[str, Any], options: dict[str, Any], task: Task) -> NetworkSpec:
    if "_target_" not in section:
        layers = parse(Layers, options, "network.")
        try:
            layers.features(task.layout.of_a_player().in_segments())
        except ValueError as error:
            raise UserError(f"network={section['name']} does not fit: {error}. Try network=mlp.") from None
        return layers

    from torch import nn

    module = target_of(section, "network", nn.Module)
    signature = inspect.signature(module)
    # `network._target_=...` is merged with the built-in network's keys, which the module need not take.
    ours = {field.name for field in dataclasses.fields(Layers)}
    options = {key: value for key, value in options.items() if key in signature.parameters or key not in ours}
    try:
        signature.bind(task.obs_space.shape, 1, **options)
    except TypeError as error:
        unknown = [
            suggest(key, list(signature.parameters)[2:]) for key in options if key not in signature.parameters
        ]
        call = f"{module.__name__}(obs_shape, outputs, **the other network keys)"
        raise UserError(
            f"network._target_ is called as {call}: {error}. {' '.join(unknown)}".strip()
        ) from None
    prepared(options, "network", module)  # so that a bad _target_ is refused before anything is built
    return OwnModule(module, options)


def has_frozen_weights(section: dict[str, Any], task: Task) -> bool:
    """Whether the network is a user's module with a parameter that is not trained."""
    if "_target_" not in section:
        return False
    space = task.action_space
    shape = Shape(task.layout.of_a_player(), int(space.n) if isinstance(space, Discrete) else space.shape[0])
    with contextlib.suppress(Exception):  # building the agent will say what is wrong with it
        module = Engine().network(network_spec(section, task)[0], shape, seed=0)
        return not all(weight.requires_grad for weight in module.parameters())
    return False


def network_values(section: dict[str, Any], setup: Setup[Any]) -> dict[str, Any]:
    spec, memory = setup.network, {"memory": plain(setup.memory)} if setup.memory else {}
    if isinstance(spec, OwnModule):
        return spec.options | memory
    return {key: value for key, value in plain(spec).items() if key in section} | memory


def check_fit(settings: DeepSettings, network: NetworkSpec, layout: Layout, central_critic: bool) -> None:
    if getattr(settings, "shared_network", None) and (central_critic or layout.has_critic_parts):
        raise UserError(
            "agent.shared_network=true would let the policy read what only its critic may. "
            "Use agent.shared_network=false."
        )
    if layout.sets and isinstance(network, OwnModule):
        raise UserError(
            f"The observation's set `{layout.sets[0]}` needs a built-in network. For your own module, give "
            "the observation a fixed size with a wrapper in env.wrappers."
        )
    if settings.normalise_obs and all(
        part.pixels and part.dtype == "uint8" for part in layout.parts.values()
    ):
        raise UserError("agent.normalise_obs=true is not for images, which are scaled to [0, 1] already.")
    if getattr(settings, "noisy", False) and isinstance(network, OwnModule):
        raise UserError(
            "agent.noisy=true needs a built-in network. Use agent.noisy=false with your own module."
        )
    if getattr(settings, "stream_widths", ()) and isinstance(network, OwnModule):
        raise UserError(
            "agent.dueling_hidden needs a built-in network. Give your own module the two streams."
        )
    if isinstance(network, Layers) and network.norm == "batch" and getattr(settings, "batch_size", 2) < 2:
        raise UserError("network.norm=batch needs agent.batch_size=2 or more.")


def check_memory(run: RunSettings, agent: type[Agent], strategy: type[Strategy]) -> None:
    network, way_out = f"network={run.network['name']} has memory", "Use network=mlp, with env.frame_stack."
    if not agent.supports_memory:
        raise UserError(
            f"{network}, which is for ppo, mappo, a2c, dqn and rainbow, "
            f"and not for agent={run.agent['name']}. {way_out}"
        )
    if strategy.looks_ahead:
        raise UserError(
            f"{network}, which does not go with explore={run.explore['name']}. Use explore=epsilon."
        )
