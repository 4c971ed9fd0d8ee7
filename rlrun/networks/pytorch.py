"""The PyTorch engine: any network, on any device."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.jit import Array
from rlrun.networks.modules import LayerStack, NoisyLinear, Own
from rlrun.networks.spec import Layers, NetworkSpec, OptimiserSettings, Shape


class TorchNet:
    _waits = True  # for each output to arrive from the device

    @classmethod
    @contextlib.contextmanager
    def waiting_once(cls, device: str) -> Iterator[None]:
        cls._waits = False
        try:
            yield
        finally:
            cls._waits = True
            torch.cuda.synchronize(device)

    def __init__(self, spec: NetworkSpec, shape: Shape, seed: int, device: str) -> None:
        with torch.random.fork_rng(devices=[]):  # building a network leaves the global generator alone
            torch.default_generator.manual_seed(seed)
            rng = np.random.default_rng(seed)
            module = LayerStack(spec, shape, rng) if isinstance(spec, Layers) else Own(spec, shape)
        self.module, self.device = module.to(device).eval(), torch.device(device)
        self.parameters = [weight for weight in module.parameters() if weight.requires_grad]
        self._noisy = [layer for layer in module.modules() if isinstance(layer, NoisyLinear)]
        # A target copy follows batch norm's running statistics as well as the weights.
        values = dict.fromkeys(module.state_dict(keep_vars=True).values())  # a tied weight counts once
        self._followed = [value.detach() for value in values if value.is_floating_point()]
        # Switching modes walks the whole module, so it is skipped where it would change nothing.
        self._has_modes = not isinstance(spec, Layers) or (
            spec.norm == "batch" or spec.conv_batch_norm or spec.dropout > 0
        )

    def __call__(self, obs: Tensor, extra: Tensor | None = None, *, learning: bool = False) -> Tensor:
        """The outputs as a tensor, for agents that leave their gradients to autograd."""
        learning = learning and len(obs) > 1  # batch norm cannot learn from one row
        if self._has_modes and self.module.training != learning:
            self.module.train(learning)
        return self.module(obs, extra)

    def tensor(self, array: Array) -> Tensor:
        """Pictures go as bytes. CUDA has copied the array by the time this returns, but need not be idle."""
        return torch.from_numpy(array).to(self.device, non_blocking=self.device.type == "cuda")

    def _fetched(self, outputs: Tensor) -> Array:
        return outputs.detach().to("cpu", non_blocking=not self._waits).numpy()

    def predict(self, obs: Array) -> Array:
        with torch.no_grad():
            return self._fetched(self(self.tensor(obs)))

    def forward(self, obs: Array) -> Array:
        self._outputs = self(self.tensor(obs), learning=True)
        return self._fetched(self._outputs)

    def backward(self, gradient: Array) -> None:
        self._outputs.backward(self.tensor(gradient))

    def slopes(self, inputs: Array) -> Array:
        tracked = self.tensor(inputs).requires_grad_()
        return torch.autograd.grad(self(tracked).sum(), tracked)[0].cpu().numpy()

    def follow(self, other: "TorchNet", share: float) -> None:
        torch._foreach_lerp_(self._followed, other._followed, share)

    def resample_noise(self) -> None:
        for layer in self._noisy:
            layer.resample()

    def state_dict(self) -> dict[str, Array]:
        return {name: value.cpu().numpy() for name, value in self.module.state_dict().items()}

    def load_state_dict(self, state: dict[str, Array]) -> None:
        self.module.load_state_dict({name: torch.tensor(value) for name, value in state.items()})


class TorchOptimiser:
    def __init__(self, parameters: Sequence[Tensor], settings: OptimiserSettings) -> None:
        self.parameters, self.max_grad_norm = parameters, settings.max_grad_norm
        eps, momentum = settings.optimiser_eps, settings.momentum
        self.optimiser: torch.optim.Optimizer
        if settings.optimiser == "adam":
            self.optimiser = torch.optim.Adam(parameters, eps=eps, fused=True)
        elif settings.optimiser == "rmsprop":
            self.optimiser = torch.optim.RMSprop(parameters, eps=eps, momentum=momentum, foreach=True)
        else:
            self.optimiser = torch.optim.SGD(parameters, momentum=momentum, foreach=True)

    def step(self, lr: float) -> None:
        if self.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.max_grad_norm, foreach=True)
        self.optimiser.param_groups[0]["lr"] = lr
        self.optimiser.step()
        for weight in self.parameters:
            weight.grad = None

    def minimise(self, loss: Tensor, lr: float) -> None:
        """One step down `loss`, with gradients worked out for this optimiser's weights alone."""
        loss.backward(inputs=self.parameters)
        self.step(lr)

    def state_dict(self) -> dict[str, Any]:
        return self.optimiser.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimiser.load_state_dict(state)
        # The fused step reads memory in order, so each average must be laid out as its weight is.
        for weight, averages in self.optimiser.state.items():
            for name, value in averages.items():
                if name != "step" and torch.is_tensor(value):
                    averages[name] = torch.empty_like(weight).copy_(value)
