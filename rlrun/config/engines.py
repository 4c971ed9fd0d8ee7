"""Which engine a run takes, and on which device."""

from rlrun.agents.base import Agent
from rlrun.agents.deep import DeepSettings
from rlrun.compiled.engine import FORMS, CompiledEngine, lacks
from rlrun.errors import UserError
from rlrun.networks.engine import Engine
from rlrun.networks.spec import NetworkSpec


def choose_engine(
    agent: type[Agent], settings: object, network: NetworkSpec, device: str, explore: object
) -> Engine:
    if not isinstance(settings, DeepSettings):
        if getattr(explore, "counter", None) == "network":
            return Engine("torch", _torch_device(device)) if lacks(network) else CompiledEngine()
        return Engine("none", "cpu" if device == "auto" else _torch_device(device))
    is_subclass = not agent.__module__.startswith("rlrun.")
    lacking = (
        (agent not in FORMS and (f"the subclass {agent.__name__}" if is_subclass else "this agent"))
        or lacks(network, settings)
        or (device not in ("auto", "cpu") and f"device={device}")
    )
    if settings.engine == "compiled" and lacking:
        raise UserError(
            f"agent.engine=compiled cannot run {lacking}. Use agent.engine=auto or agent.engine=torch."
        )
    if settings.engine != "torch" and not lacking:
        return CompiledEngine()
    return Engine("torch", _torch_device(device), lacking or "")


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
