"""The compiled engine: which definitions it has a form of, and what it builds in place of PyTorch's parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from rlrun.compiled import dqn, evalues, maddpg, policy_gradient, pqn, qmix, sac, td3
from rlrun.compiled.mlp import MLP, Bias
from rlrun.compiled.optimisers import CompiledOptimiser
from rlrun.networks.engine import Engine
from rlrun.networks.spec import Layers, NetworkSpec, OptimiserSettings, Shape

T = TypeVar("T")

# A form's last base is its definition. A subclass of that has no form, so no kernel can skip what it changes.
FORMS: dict[type, type] = {
    form.__bases__[-1]: form
    for form in (
        dqn.CompiledDQN,
        dqn.CompiledZeroFit,
        evalues.CompiledCounter,
        maddpg.CompiledMADDPG,
        policy_gradient.CompiledA2C,
        policy_gradient.CompiledPPO,
        policy_gradient.CompiledReinforce,
        pqn.CompiledPQN,
        qmix.CompiledQMix,
        sac.CompiledSAC,
        td3.CompiledTD3,
    )
}


def lacks(network: NetworkSpec, settings: object = None) -> str | None:
    """What in a network, or in an agent's settings, the compiled engine cannot run."""
    if not isinstance(network, Layers):
        return "a module of your own"
    lacking = {
        "agent.noisy=true": getattr(settings, "noisy", False),
        "agent.dueling_hidden": bool(getattr(settings, "stream_widths", ())),
        "convolutions": bool(network.convs),
        "network.centre_pixels=true": network.centre_pixels,
        f"network.activation={network.activation}": network.activation not in ("relu", "tanh"),
        "network.norm=batch": network.norm == "batch",
        f"network.dropout={network.dropout}": network.dropout > 0,
    }
    return next((name for name, used in lacking.items() if used), None)


@dataclass(frozen=True)
class CompiledEngine(Engine):
    """Its parts are stored as PyTorch's are, but only the compiled forms can compute with them."""

    name: str = "compiled"
    threads: int = 1  # that wide layers and evaluations share

    def form_of(self, definition: type[T]) -> type[T]:
        return FORMS.get(definition, definition)

    def network(self, spec: NetworkSpec, shape: Shape, seed: int) -> Any:
        assert isinstance(spec, Layers)
        return MLP(spec, shape, seed, self.threads)

    def bias(self, size: int) -> Any:
        return Bias(size)

    def optimiser(self, nets: Sequence[Any], settings: OptimiserSettings) -> Any:
        return CompiledOptimiser(nets, settings)
