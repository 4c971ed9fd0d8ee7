"""Turns a policy into an ONNX model, and checks it against the policy."""

import contextlib
import json
import logging
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Text

from rlrun.agents.actor import Actor
from rlrun.agents.base import Policy
from rlrun.compiler.jit import Array
from rlrun.envs.layout import Layout
from rlrun.errors import RunError, UserError, needing
from rlrun.export.description import described
from rlrun.redaction import redacted
from rlrun.training.building.check import Config
from rlrun.training.evaluation import FINAL, capped_envs, episode_seeds

CHECKED = 1000  # observations
LEAST_AGREEMENT = 0.995  # rounding can tip a near tie between two actions
TOLERANCE = 1e-3  # of a continuous action, which is also allowed that share of its size


@dataclass(frozen=True)
class Exported:
    model: Any  # onnx.ModelProto
    description: dict[str, Any]
    inputs: dict[str, Array]  # what it was checked on
    outputs: dict[str, Array]
    agreement: float


def export(policy: Policy, config: Config, raw: bool = False, mask: bool | None = None) -> Exported:
    """With `raw`, the inputs are the environment's own observation. `mask` says whether there is one for
    the mask. By default there is, if the policy learned with a mask that it does not see.
    """
    with needing("onnx, onnxscript and onnxruntime", "onnx"):
        import onnx
        import onnxruntime
        import onnxscript  # noqa: F401
    mask = needs_mask_input(config) if mask is None else mask
    _refuse_unable(policy, config, raw, mask)
    twin = config.policy_as_defined()
    twin.load_state_dict(policy.state_dict())
    inputs, expected = _examples(policy, config, raw, mask)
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
    agreement = min(_agreement(outputs[name], wanted) for name, wanted in expected.items())
    if agreement < LEAST_AGREEMENT:
        raise RunError(
            f"The export gave only {agreement:.1%} of the policy's own actions, so it was not kept."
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
            "--raw and --mask are for one player. With several, each has a row of `obs`, with its mask."
        )
    if mask and not (
        setup.choices and config.agent.masks and (config.agent.reads_layout or setup.layout.mask)
    ):
        raise UserError(f"--mask: {agent} has no choices here that it could keep to a mask in.")
    for name, (_, leaf) in config.interface.observations.leaves.items() if raw and config.interface else ():
        if isinstance(leaf, Text) or leaf.shape is None:
            raise UserError(
                f"--raw: the observation {name} is a {type(leaf).__name__}, which ONNX cannot take."
            )


def needs_mask_input(config: Config) -> bool:
    """Whether its environment has a mask that is no part of the observation."""
    return bool(config.interface and config.interface.mask_source and not config.interface.sees_flags)


def _agreement(found: Array, wanted: Array) -> float:
    tolerance = TOLERANCE if wanted.dtype.kind == "f" else 0
    return (
        float(np.isclose(found, wanted, tolerance, tolerance).mean()) if found.shape == wanted.shape else 0.0
    )


def _examples(
    policy: Policy, config: Config, raw: bool, mask: bool
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Inputs that the policy meets in play, and for each the action that the environment would be given."""
    layout, interface, count = config.setup.layout, config.interface, min(config.env.eval_width, 10)
    env_seeds, action_seeds = episode_seeds(config, FINAL, count)
    blind = not mask and needs_mask_input(config)
    seen, taken, memories, next_memories = [], [], [], []
    with contextlib.closing(capped_envs(config, count, "eval")) as envs:
        obs, actor = envs.reset(env_seeds), Actor(policy, action_seeds, True)
        unmasked = Actor(policy, action_seeds, True)
        for _ in range(CHECKED // count):
            seen.append(obs)
            memories.append(actor.memory.copy())
            actions = actor.act(obs)
            taken.append(unmasked.act(_with_all_allowed(obs, layout)) if blind else actions)
            next_memories.append(actor.memory.copy())
            step = envs.step(actions, np.ones(count, np.bool_))
            obs = envs.restart(step) if step.ended.any() else step.obs
            for each in actor, unmasked:
                each.forget(step.ended)
    obs, actions = np.concatenate(seen), np.concatenate(taken)

    flat = layout.flat(obs)
    if interface and layout.mask_in_rows:  # the model adds those flags itself
        seen_space = interface.observations.without_flags
        flat = flat[:, : -layout.mask].reshape(-1, *seen_space.shape).astype(seen_space.dtype)
    frames = (config.setup.frame_stack,) * (config.setup.frame_stack > 1)
    by_key = interface.observations.raw(flat, frames) if raw and interface else {"": flat}
    inputs = {name or "obs": values for name, values in by_key.items()}
    if mask:
        masks = layout.masks(obs)
        masks = np.ones((len(obs), sum(config.setup.choices)), np.bool_) if masks is None else masks
        inputs["mask_" if "mask" in inputs else "mask"] = (
            interface.actions.flags_of(masks) if interface else masks
        )
    by_leaf = interface.actions.by_leaf(actions) if interface else {"": actions}
    if config.seats and config.seats.converts_actions:
        by_leaf = {
            f"{player}.{key}": values
            for i, (player, seat) in enumerate(config.seats.each.items())
            for key, values in seat.actions.by_leaf(seat.own(actions[:, i])).items()
        }
    name = "action_" if "action" in inputs else "action"  # as where the observation has the last action
    outputs = {f"{name}.{key}".rstrip("."): values for key, values in by_leaf.items()}
    if config.setup.memory:
        inputs["memory_" if "memory" in inputs else "memory"] = np.concatenate(memories)
        outputs["next_memory"] = np.concatenate(next_memories)
    return inputs, outputs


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
    batch = torch.export.Dim("batch")
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                Graph(twin, config.interface, config.seats, raw, mask).eval(),
                ([torch.tensor(values[:3]) for values in inputs.values()],),
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=([{0: batch}] * len(inputs),),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise RunError(f"PyTorch cannot export this network: {error.__cause__ or error}") from None
    assert program is not None
    return program.model_proto
