"""The interface that agents see of either engine.

An agent works out its loss's gradient at a network's outputs, in NumPy or a kernel, and the engine does the
rest. So each algorithm is written once.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from rlrun.jit import Array
from rlrun.networks.spec import Layers, NetworkSpec, OptimiserSettings, Shape

_AT_ONCE = contextlib.nullcontext()


class Net(Protocol):
    def predict(self, obs: Array) -> Array:
        """(batch, outputs), for acting and for targets: no dropout, and batch norm's running statistics."""

    def forward(self, obs: Array) -> Array:
        """(batch, outputs), remembering what `backward` needs."""

    def backward(self, gradient: Array) -> None:
        """Sets the weights' gradients from the loss's gradient at the last `forward`'s outputs."""

    def slopes(self, inputs: Array) -> Array:
        """(batch, inputs): the gradient of what `predict` gives, summed. It spoils a `forward` under way."""

    def follow(self, other: Any, share: float) -> None:
        """Moves every weight `share` of the way to `other`'s."""

    def state_dict(self) -> dict[str, Array]:
        """The weights by name. Names and shapes are the same on both engines."""

    def load_state_dict(self, state: dict[str, Array]) -> None: ...


class Optimiser(Protocol):
    def step(self, lr: float) -> None:
        """Clips the gradients of all its networks as one, and updates their weights."""


@dataclass(frozen=True)
class Engine:
    name: str  # "compiled", "torch", or "none" for an agent that asks for neither; its networks are torch's
    device: str = "cpu"

    def net(self, spec: NetworkSpec, shape: Shape, seed: int) -> Net:
        if self.name == "compiled":
            from rlrun.networks.compiled import CompiledNet

            assert isinstance(spec, Layers)
            return CompiledNet(spec, shape, seed)
        from rlrun.networks.pytorch import TorchNet

        return TorchNet(spec, shape, seed, self.device)

    def together(self) -> contextlib.AbstractContextManager[Any]:
        """Outputs that are asked for within this can be read only after it. A GPU is then waited for once."""
        if not self.device.startswith("cuda"):
            return _AT_ONCE
        from rlrun.networks.pytorch import TorchNet

        return TorchNet.waiting_once(self.device)

    def optimiser(self, nets: Sequence[Any], settings: OptimiserSettings) -> Optimiser:
        if self.name == "compiled":
            from rlrun.networks.optimisers import CompiledOptimiser

            return CompiledOptimiser(nets, settings)
        from rlrun.networks.pytorch import TorchOptimiser

        return TorchOptimiser([weight for net in nets for weight in net.parameters], settings)
