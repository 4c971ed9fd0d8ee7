"""Chooses a run's engine, device and precision."""

import os
from dataclasses import replace
from typing import Any

import llvmlite.binding

from rlrun.agents.base import Agent, Setup
from rlrun.agents.built_in import is_built_in
from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.schedules import Clock
from rlrun.compiler.live import LARGEST_CONVOLUTION, Unrecordable
from rlrun.compiler.wide import MOST_USEFUL_THREADS, WIDEST_BLOCK
from rlrun.envs.layout import Layout
from rlrun.errors import UserError
from rlrun.networks.engine import Engine
from rlrun.networks.lazy import torch
from rlrun.networks.spec import Layers, MemorySpec, NetworkSpec
from rlrun.runs.schema import RunSettings
from rlrun.training.global_random import GlobalRandom


def choose_engine(
    run: RunSettings,
    agent: type[Agent],
    settings: object,
    network: NetworkSpec,
    memory: MemorySpec | None,
    explore: tuple[type, object],
    layout: Layout,
) -> Engine:
    """Chooses the engine from the config alone. `settled_engine` then checks that it can record the agent."""
    is_deep, is_layers = isinstance(settings, DeepSettings), isinstance(network, Layers)
    if not (is_deep or getattr(explore[1], "counter", None) == "network"):
        return Engine("none", "cpu" if run.device == "auto" else _torch_device(run.device))
    has_users_code = not (is_layers and all(map(is_built_in, (agent, agent.Policy, explore[0]))))
    is_rounded = layout.floats.__name__ == "float64" and not getattr(settings, "normalise_obs", False)
    bfloat16 = getattr(settings, "precision", None) == "bfloat16"
    seen = layout.of_a_player().in_segments()
    convolutions = network.convolution_sizes(seen) if isinstance(network, Layers) else []
    lacking = {
        "network.reuse_patches=true": isinstance(network, Layers) and network.reuses_patches(seen),
        "a large convolution": max(convolutions, default=0) > LARGEST_CONVOLUTION,
        f"device={run.device}": run.device not in ("auto", "cpu"),
        "agent.precision=bfloat16 without AVX512-BF16": bfloat16 and not _cpu_has("avx512bf16"),
        "your own code on observations in float64": has_users_code and is_rounded,
        "your own code beside a table": has_users_code and not is_deep,
    }
    reason, wanted = next(filter(lacking.get, lacking), ""), getattr(settings, "engine", "auto")
    if wanted == "compiled" and reason:
        raise _refusal(reason)
    if wanted == "torch" or reason:
        return _torch_engine(run, settings, "" if wanted == "torch" else reason)
    return Engine(
        "compiled",
        bfloat16=bfloat16,
        threads=min(run.threads or MOST_USEFUL_THREADS, cores()),
        has_wide_layers=max(getattr(network, "hidden", ()), default=0) > WIDEST_BLOCK or bool(convolutions),
        has_users_code=has_users_code,
    )


def settled_engine(run: RunSettings, agent: type[Agent], setup: Setup[Any]) -> Engine:
    """The final engine.

    With `agent.engine=auto` and any doubt, it builds the agent and tries to record it.
    """
    engine, settings = setup.engine, setup.settings
    in_doubt = engine.has_users_code or getattr(setup.network, "norm", None) == "batch"
    in_doubt |= getattr(setup.network, "conv_batch_norm", False)
    if not (engine.is_compiled and in_doubt and getattr(settings, "engine", None) == "auto"):
        return engine
    trial = setup
    if hasattr(settings, "pretrain"):
        trial = replace(setup, settings=replace(settings, pretrain=False))
    torch.Tensor  # noqa: B018  # import torch first, so that its generator is restored with the others
    try:
        with GlobalRandom().fork_rng(run.seed, "building"):
            agent(trial, Clock(run.train.steps)).record_tapes()
    except Unrecordable as reason:
        return _torch_engine(run, settings, str(reason))
    except Exception:  # building it for the run will say what is wrong with it
        return _torch_engine(run, settings, "")
    return engine


def require_tapes(agent: Agent) -> None:
    try:
        if agent.setup.engine.is_compiled:
            agent.record_tapes()
    except Unrecordable as reason:
        raise _refusal(str(reason)) from None


def _refusal(reason: str) -> UserError:
    return UserError(
        f"agent.engine=compiled cannot run {reason}. Use agent.engine=auto or agent.engine=torch."
    )


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _torch_engine(run: RunSettings, settings: object, reason: str) -> Engine:
    device, bfloat16 = _torch_device(run.device), getattr(settings, "precision", None) == "bfloat16"
    if bfloat16 and (needed := _lacks_for_bfloat16(device)):
        raise UserError(
            f"agent.precision=bfloat16 needs {needed}, which device={device} lacks here. "
            "Use agent.precision=float32."
        )
    return Engine("torch", device, reason, bfloat16)


def _cpu_has(feature: str) -> bool:
    return bool(llvmlite.binding.get_host_cpu_features().get(feature))


def _lacks_for_bfloat16(device: str) -> str | None:
    """What the device lacks for bfloat16, or None. PyTorch would emulate it, more slowly than float32."""
    if device == "cpu":
        has_it = any(map(_cpu_has, ("avx512bf16", "amx-bf16", "bf16")))
        return None if has_it else "a CPU with AVX512-BF16, AMX or Arm's BF16"
    if device == "mps":
        return None if torch.backends.mps.is_macos_or_newer(14, 0) else "macOS 14"
    return None if torch.cuda.get_device_capability(device)[0] >= 8 else "a GPU of compute capability 8"


def _torch_device(device: str) -> str:
    if device == "cpu":
        return device
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    index = int(device.partition(":")[2] or 0)
    if not (torch.backends.mps.is_available() if device == "mps" else index < torch.cuda.device_count()):
        raise UserError(f"device={device}: PyTorch finds no such device here. Use device=cpu or device=auto.")
    return device
