"""Builds the networks and optimisers that an agent asks for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from rlrun.networks.lazy import torch
from rlrun.networks.spec import Layers, NetworkSpec, OptimiserSettings, Shape

if TYPE_CHECKING:
    from rlrun.networks.modules import Bias, Network
    from rlrun.networks.optimiser import Optimiser

T = TypeVar("T")


@dataclass(frozen=True)
class Engine:
    """PyTorch, in which every algorithm is defined. compiled/engine.py has the other."""

    name: str = "torch"  # or "none", for an agent that has no network
    device: str = "cpu"
    reason: str = ""  # what keeps this run from the compiled engine
    bfloat16: bool = False  # whether its networks compute in that; their weights stay float32

    def form_of(self, definition: type[T]) -> type[T]:
        """The class that runs `definition` on this engine."""
        return definition

    def network(self, spec: NetworkSpec, shape: Shape, seed: int) -> Network:
        from rlrun.networks.modules import LayerStack, Network, Own
        from rlrun.networks.recurrent import Recurrent

        net: Network
        with torch.random.fork_rng(devices=[]):  # building a network leaves the global generator alone
            torch.default_generator.manual_seed(seed)
            if shape.memory:
                net = Recurrent(spec, shape, shape.memory, seed)
            else:
                net = LayerStack(spec, shape, seed) if isinstance(spec, Layers) else Own(spec, shape)
        for part in net.modules():
            if isinstance(part, Network):
                part.in_bfloat16 = self.bfloat16
        return net.to(self.device).eval()

    def bias(self, size: int) -> Bias:
        from rlrun.networks.modules import Bias

        return Bias(size).to(self.device)

    def optimiser(self, nets: Sequence[Network | Bias], settings: OptimiserSettings) -> Optimiser:
        from rlrun.networks.optimiser import Optimiser

        return Optimiser([each for net in nets for each in net.parameters() if each.requires_grad], settings)
