"""Turns a policy into an ONNX model, and checks it against the policy."""

import contextlib
import json
import logging
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Text

from rlrun.agents.actor import Actor
from rlrun.agents.base import Policy
from rlrun.compiler.jit import Array
from rlrun.data.no_env import NoEnvSpec
from rlrun.envs.layout import Layout, choices_of
from rlrun.envs.spaces import Spaces
from rlrun.errors import RunError, UserError, needing
from rlrun.export.description import described, free_axes
from rlrun.redaction import redacted
from rlrun.training.building.check import Config
from rlrun.training.evaluation import FINAL, capped_envs, episode_seeds

CHECKED = 1000  # the number of observations that the model is checked on
LEAST_AGREEMENT = 0.995  # rounding can flip a near tie between two actions
TOLERANCE = 1e-3  # the error allowed in a continuous action, as a share of half its range


@dataclass(frozen=True)
class Exported:
    model: Any  # onnx.ModelProto
    description: dict[str, Any]
    inputs: dict[str, Array]  # the inputs that the model was checked on
    outputs: dict[str, Array]
    agreement: float


def export(policy: Policy, config: Config, raw: bool = False, mask: bool | None = None) -> Exported:
    """Exports a policy to ONNX, and checks that the model gives the policy's own actions.

    With `raw`, the inputs are the environment's own observation. `mask` says whether the model takes a mask
    input. By default it does if the policy was trained with a mask that is not in its observation.
    """
    with needing("onnx, onnxscript and onnxruntime", "onnx"):
        import onnx
        import onnxruntime
        import onnxscript  # noqa: F401
    config = replace(config, spaces=config.deployed_spaces)
    raw = raw or bool(config.spaces.layout.sets)  # a set has no flat form
    mask = needs_mask_input(config) if mask is None else mask
    _refuse_unable(policy, config, raw, mask)
    twin = config.policy_as_defined()
    twin.load_state_dict(policy.state_dict())
    inputs, actions, next_memory = _examples(policy, config, raw, mask)
    expected = _outputs(config, inputs, actions, next_memory)
    least, most = (_outputs(config, inputs, *end) for end in _allowed(config.spaces, actions, next_memory))
    model = _traced(twin, config, inputs, list(expected), raw, mask)
    description = described(config, inputs, expected, raw, mask)
    model.doc_string = (
        f"The best action of the policy {redacted(config.run.name)}, for a batch of observations."
    )
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in description.items()})
    for node in model.graph.node:
        del node.metadata_props[:]  # these hold the paths of this machine's source files

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    outputs = dict(zip(expected, session.run(None, inputs), strict=True))
    agreement = min(_share_within(outputs[name], least[name], most[name]) for name in expected)
    if agreement < LEAST_AGREEMENT:
        raise RunError(
            f"The exported model matched only {agreement:.1%} of the policy's own actions, "
            "so it was not kept."
        )
    return Exported(model, description, inputs, outputs, agreement)


def _refuse_unable(policy: Policy, config: Config, raw: bool, mask: bool) -> None:
    agent, setup = f"agent={config.run.agent['name']}", config.setup
    if not hasattr(policy, "best_actions"):
        raise UserError(
            f"{agent} cannot be exported: its policy has no `best_actions`. "
            "In Python, rlrun.load_policy runs any policy."
        )
    if (mask or raw) and setup.layout.players:
        raise UserError(
            "--raw and --mask are for one player. "
            "With several players, each has a row of `obs` that includes its mask."
        )
    if mask and not (
        setup.choices and config.agent.masks and (config.agent.reads_layout or setup.layout.mask)
    ):
        raise UserError(
            f"--mask cannot be used: {agent} has no discrete choices here that it can mask. "
            "Leave the flag out."
        )
    converter = config.spaces.one_player
    for name, leaf in converter.observations.fixed.items() if raw and converter else ():
        if isinstance(leaf, Text) or leaf.shape is None:
            raise UserError(
                f"--raw: the observation {name} is a {type(leaf).__name__}, which ONNX cannot take."
            )


def needs_mask_input(config: Config) -> bool:
    """Whether the environment has an action mask that is not part of the observation."""
    converter = config.spaces.one_player
    return bool(converter and converter.mask_source and not converter.sees_flags)


def _allowed(spaces: Spaces, actions: Array, memory: Array) -> list[tuple[Array, Array]]:
    """The lowest and highest outputs that count as agreeing, in the agent's units. Choices must be equal."""
    space, in_memory, in_actions = spaces.actions, TOLERANCE * (1 + np.abs(memory)), np.zeros_like(actions)
    if not isinstance(space, Discrete):
        half_range = (space.high.astype(np.float64) - space.low) / 2
        # A very wide or infinite range says nothing about the scale, so the action's own size is used.
        in_actions = TOLERANCE * np.minimum(half_range, 1 + np.abs(actions)) + 2 * np.spacing(np.abs(actions))
        in_actions[..., : len(choices_of(space))] = 0
    return [(actions + sign * in_actions, memory + sign * in_memory) for sign in (-1, 1)]


def _share_within(found: Array, least: Array, most: Array) -> float:
    return float(((least <= found) & (found <= most)).mean()) if found.shape == least.shape else 0.0


def _outputs(config: Config, inputs: dict[str, Array], actions: Array, memory: Array) -> dict[str, Array]:
    """An agent's actions and its next memory, as the model gives them."""
    # An input may be named "action", if it holds the last action.
    name = "action_" if "action" in inputs else "action"
    outputs = {f"{name}.{key}".rstrip("."): values for key, values in config.spaces.by_leaf(actions).items()}
    return outputs | ({"next_memory": memory} if config.setup.memory else {})


def _examples(policy: Policy, config: Config, raw: bool, mask: bool) -> tuple[dict[str, Array], Array, Array]:
    """Plays the policy to collect example inputs, with the action and the next memory for each."""
    layout, converter, count = config.setup.layout, config.spaces.one_player, min(config.env.eval_width, 10)
    env_seeds, action_seeds = episode_seeds(config, FINAL, count)
    blind = not mask and needs_mask_input(config)
    seen, taken, memories, next_memories = [], [], [], []
    env = config.env
    made = env.examples(count) if isinstance(env, NoEnvSpec) else capped_envs(config, count, "eval")
    with contextlib.closing(made) as envs:
        obs, actor = envs.reset(env_seeds), Actor(policy, action_seeds, True)
        unmasked = Actor(policy, action_seeds, True)
        for _ in range(CHECKED // count):
            seen.append(obs)
            memories.append(actor.memory.copy())
            actions = actor.act(obs)
            taken.append(unmasked.act(_with_all_allowed(obs, envs.layout)) if blind else actions)
            next_memories.append(actor.memory.copy())
            step = envs.step(actions, np.ones(count, np.bool_))
            obs = envs.restart(step) if step.ended.any() else step.obs
            for each in actor, unmasked:
                each.forget(step.ended)
    obs, actions = np.concatenate(seen), np.concatenate(taken)

    flat = config.setup.team.as_seen(obs) if layout.players else config.spaces.layout.flat(obs)
    if converter and layout.mask_in_rows:  # the model adds those flags itself
        seen_space = converter.observations.without_flags
        flat = flat[:, : -layout.mask].reshape(-1, *seen_space.shape).astype(seen_space.dtype)
    inputs = _raw_inputs(config, flat) if raw and converter else {"obs": flat}
    if mask:
        masks = layout.masks(obs)
        masks = np.ones((len(obs), sum(config.setup.choices)), np.bool_) if masks is None else masks
        inputs["mask_" if "mask" in inputs else "mask"] = (
            converter.actions.flags_of(masks) if converter else masks
        )
    if config.setup.memory:
        inputs["memory_" if "memory" in inputs else "memory"] = np.concatenate(memories)
    return inputs, actions, np.concatenate(next_memories)


def _raw_inputs(config: Config, flat: Array) -> dict[str, Array]:
    assert config.spaces.converter
    observations, inputs = config.spaces.converter.observations, dict[str, Array]()
    frames = (config.setup.frame_stack,) * (config.setup.frame_stack > 1)
    for name, values in observations.raw(flat, frames).items():
        things = observations.sets.get(name)
        inputs |= things.as_inputs(name, values) if things else {name or "obs": values}
    return inputs


def _with_all_allowed(obs: Array, layout: Layout) -> Array:
    if layout.mask_in_rows:
        return layout.ending_with(obs[:, : -layout.mask], None)
    return layout.batch(layout.data(obs))


def _traced(
    twin: Policy, config: Config, inputs: dict[str, Array], outputs: list[str], raw: bool, mask: bool
) -> Any:
    import torch

    from rlrun.export.graph import Graph

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    free = free_axes(config, inputs, raw)
    dims = {name: torch.export.Dim(name) for axes in free.values() for name in axes.values()}
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                Graph(twin, config.spaces, raw, mask).eval(),
                ([torch.tensor(values[:3]) for values in inputs.values()],),
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=(
                    [{axis: dims[name] for axis, name in axes.items()} for axes in free.values()],
                ),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise RunError(f"PyTorch cannot export this network: {error.__cause__ or error}") from None
    assert program is not None
    return program.model_proto
