"""Which engine a run takes, on which device, and at which precision."""

import llvmlite.binding

from rlrun.agents.base import Agent
from rlrun.agents.deep import DeepSettings
from rlrun.compiled.engine import FORMS, CompiledEngine, lacks
from rlrun.errors import UserError
from rlrun.networks.engine import Engine
from rlrun.networks.spec import MemorySpec, NetworkSpec


def choose_engine(
    agent: type[Agent],
    settings: object,
    network: NetworkSpec,
    memory: MemorySpec | None,
    device: str,
    explore: object,
) -> Engine:
    if not isinstance(settings, DeepSettings):
        if getattr(explore, "counter", None) == "network":
            return Engine("torch", _torch_device(device)) if lacks(network) else CompiledEngine()
        return Engine("none", "cpu" if device == "auto" else _torch_device(device))
    is_subclass = not agent.__module__.startswith("rlrun.")
    bfloat16 = settings.precision == "bfloat16"
    lacking = (
        (agent not in FORMS and (f"the subclass {agent.__name__}" if is_subclass else "this agent"))
        or (memory and f"network={memory.cell}")
        or lacks(network, settings)
        or (device not in ("auto", "cpu") and f"device={device}")
        or (bfloat16 and "agent.precision=bfloat16")
    )
    if settings.engine == "compiled" and lacking:
        raise UserError(
            f"agent.engine=compiled cannot run {lacking}. Use agent.engine=auto or agent.engine=torch."
        )
    if settings.engine != "torch" and not lacking:
        return CompiledEngine()
    device = _torch_device(device)
    if bfloat16 and (needed := _lacks_for_bfloat16(device)):
        raise UserError(
            f"agent.precision=bfloat16 needs {needed}, which device={device} lacks here. "
            "Use agent.precision=float32."
        )
    return Engine("torch", device, lacking or "", bfloat16)


def _lacks_for_bfloat16(device: str) -> str | None:
    """Without the hardware PyTorch imitates it, more slowly than it computes in float32."""
    if device == "cpu":
        features = llvmlite.binding.get_host_cpu_features()
        has_it = any(features.get(name) for name in ("avx512bf16", "amx-bf16", "bf16"))
        return None if has_it else "a CPU with AVX512-BF16, AMX or Arm's BF16"
    import torch

    if device == "mps":
        return None if torch.backends.mps.is_macos_or_newer(14, 0) else "macOS 14"
    return None if torch.cuda.get_device_capability(device)[0] >= 8 else "a GPU of compute capability 8"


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
