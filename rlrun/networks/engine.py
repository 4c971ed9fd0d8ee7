"""The engine that a run uses, which builds the networks and optimisers that an agent asks for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlrun.compiler.jit import Array
from rlrun.compiler.program import Program
from rlrun.networks.lazy import torch
from rlrun.networks.spec import Layers, NetworkSpec, OptimiserSettings, Shape

if TYPE_CHECKING:
    from rlrun.networks.modules import Bias, Network
    from rlrun.networks.optimiser import Optimiser


@dataclass(frozen=True)
class Engine:
    """Builds networks and optimisers for PyTorch or for the compiled engine.

    Both engines use the same modules. The compiled one replays recordings of what PyTorch would run.
    """

    name: str = "torch"  # or "compiled"; or "none", for an agent that has no network
    device: str = "cpu"
    reason: str = ""  # what keeps this run from the compiled engine
    bfloat16: bool = False  # whether networks compute in bfloat16; their weights stay float32
    threads: int = 1  # for compiled evaluations, and for the matrix products of wide layers
    has_wide_layers: bool = False  # or convolutions
    has_users_code: bool = False

    @property
    def is_compiled(self) -> bool:
        return self.name == "compiled"

    def program(self, function: Callable[[int], object], draws: tuple[int, Array] | None = None) -> Program:
        threads = self.threads if self.has_wide_layers else 1
        return Program(function, draws, self.has_users_code, threads, self.bfloat16)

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
                part.in_bfloat16, part.is_recorded = self.bfloat16, self.is_compiled
        # Products are quickest with a layer's outputs innermost in memory, and then its inputs. That is
        # skipped for a user's code, which may call `view` on the weights.
        for weight in net.parameters() if self.is_compiled and not self.has_users_code else ():
            if weight.dim() > 1:
                weight.data = weight.data.movedim((0, 1), (-1, -2)).contiguous().movedim((-1, -2), (0, 1))
        return net.to(self.device).eval()

    def bias(self, size: int) -> Bias:
        from rlrun.networks.modules import Bias

        return Bias(size).to(self.device)

    def optimiser(self, nets: Sequence[Network | Bias], settings: OptimiserSettings) -> Optimiser:
        from rlrun.networks.optimiser import Optimiser

        return Optimiser([each for net in nets for each in net.parameters() if each.requires_grad], settings)
