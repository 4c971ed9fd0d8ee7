"""Turns a policy into an ONNX model, and checks it against the policy."""

import contextlib
import json
import logging
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.agents.base import Policy
from rlrun.config.check import Config
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.errors import RunError, UserError, needing
from rlrun.jit import Array
from rlrun.streams import Noise
from rlrun.training.evaluation import FINAL, capped_envs, episode_seeds

CHECKED = 1000  # observations
LEAST_AGREEMENT = 0.995  # rounding can tip a near tie between two actions
TOLERANCE = 1e-3  # of a continuous action, which is also allowed that share of its size


@dataclass(frozen=True)
class Exported:
    model: Any  # onnx.ModelProto
    description: dict[str, Any]
    obs: Array  # what it was checked on
    actions: Array
    agreement: float


def export(policy: Policy, config: Config) -> Exported:
    with needing("onnx, onnxscript and onnxruntime", "onnx"):
        import onnx
        import onnxruntime
        import onnxscript  # noqa: F401
    if not hasattr(policy, "best_actions"):
        raise UserError(
            f"agent={config.run.agent['name']} cannot be exported: its policy has no `best_actions`. "
            "In Python, rlrun.load_policy runs any policy."
        )
    obs, expected = _play(policy, config)
    model, description = _traced(policy, config, obs), _described(config)
    model.doc_string = f"The best action of the policy {config.run.name}, for a batch of observations."
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in description.items()})
    for node in model.graph.node:
        del node.metadata_props[:]  # these hold the paths of this machine's source files

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    actions = session.run(None, {"obs": obs})[0]
    tolerance = 0 if config.setup.discrete else TOLERANCE
    agreement = float(np.isclose(actions, expected, tolerance, tolerance).mean())
    if agreement < LEAST_AGREEMENT:
        raise RunError(
            f"The export gave only {agreement:.1%} of the policy's own actions, so it was not kept."
        )
    return Exported(model, description, obs, actions, agreement)


def _play(policy: Policy, config: Config) -> tuple[Array, Array]:
    """Observations that the policy meets, and its actions on them."""
    count, seen, taken = min(config.env.eval_width, 10), [], []
    env_seeds, action_seeds = episode_seeds(config, FINAL, count)
    with contextlib.closing(capped_envs(config, count, "eval")) as envs:
        obs, noise = envs.reset(env_seeds), Noise(action_seeds)
        for _ in range(CHECKED // count):
            seen.append(envs.layout.flat(obs))
            taken.append(policy.act(obs, noise, True))
            step = envs.step(taken[-1], np.ones(count, np.bool_))
            obs = envs.restart(step) if step.ended.any() else step.obs
    return np.concatenate(seen), np.concatenate(taken)


def _traced(policy: Policy, config: Config, obs: Array) -> Any:
    import torch

    from rlrun.export.graph import Graph

    twin = config.policy_as_defined()
    twin.load_state_dict(policy.state_dict())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                Graph(twin).eval(),
                (torch.tensor(obs[:3]),),
                input_names=["obs"],
                output_names=["action"],
                dynamic_shapes=[{0: "batch"}],
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise RunError(f"PyTorch cannot export this network: {error.__cause__ or error}") from None
    assert program is not None
    return program.model_proto


def _described(config: Config) -> dict[str, Any]:
    setup, space = config.setup, config.setup.obs_space
    obs = {
        "shape": ["batch", *space.shape],
        "dtype": str(space.dtype),
        "about": "As the environment gives it, unscaled. Stacked frames are oldest first.",
    }
    action: dict[str, Any] = {"shape": ["batch", *setup.action_shape], "dtype": str(setup.action_space.dtype)}
    if not setup.discrete:
        action |= {
            end: list(map(str, bound)) for end, bound in zip(("low", "high"), setup.bounds, strict=True)
        }
    else:
        action["choices"] = list(getattr(config.env, "action_names", range(setup.action_size)))
    if isinstance(space, MultiAgentSpace):
        obs["players"] = space.players
    return {"obs": obs, "action": action, "agent": config.run.agent["name"], "env": config.run.env}
