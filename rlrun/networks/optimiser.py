"""PyTorch's optimisers, with clipping, and with the learning rate given at each step."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rlrun.networks.spec import OptimiserSettings
from rlrun.state import Misfit, require_names


class Optimiser:
    def __init__(self, parameters: Sequence[Tensor], settings: OptimiserSettings) -> None:
        self.parameters, self.max_grad_norm = list(parameters), settings.max_grad_norm
        eps, momentum = settings.optimiser_eps, settings.momentum
        self.foreach = self.parameters[0].device.type in ("cpu", "cuda")  # PyTorch refuses it on mps
        self.optimiser: torch.optim.Optimizer
        if settings.optimiser == "adam":
            self.optimiser = torch.optim.Adam(self.parameters, eps=eps, fused=True)
        elif settings.optimiser == "rmsprop":
            self.optimiser = torch.optim.RMSprop(
                self.parameters, eps=eps, momentum=momentum, foreach=self.foreach
            )
        else:
            self.optimiser = torch.optim.SGD(self.parameters, momentum=momentum, foreach=self.foreach)

    def minimise(self, loss: Tensor, lr: float) -> None:
        """One step down `loss`, with gradients worked out for this optimiser's weights alone."""
        loss.backward(inputs=self.parameters)
        self.step(lr)

    def step(self, lr: float) -> None:
        """Clips all its gradients as one, updates the weights, and clears the gradients."""
        if self.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.max_grad_norm, foreach=self.foreach)
        self.optimiser.param_groups[0]["lr"] = lr
        self.optimiser.step()
        for weight in self.parameters:
            weight.grad = None

    def state_dict(self) -> dict[str, Any]:
        return self.optimiser.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_names(("state", "param_groups"), state)
        if (count := len(state["param_groups"][0]["params"])) != len(self.parameters):
            raise Misfit(f"are {count}, and here they are {len(self.parameters)}", "weights")
        foreach = self.optimiser.param_groups[0]["foreach"]
        self.optimiser.load_state_dict(state)
        self.optimiser.param_groups[0]["foreach"] = foreach  # the state may be from another kind of device
        for weight, averages in self.optimiser.state.items():
            for name, value in averages.items():
                if name == "step" or not torch.is_tensor(value):
                    continue
                if value.shape != weight.shape:
                    raise Misfit(f"is {tuple(value.shape)}, and here it is {tuple(weight.shape)}", name)
                # The fused step reads memory in order, so each average must be laid out as its weight is.
                averages[name] = torch.empty_like(weight).copy_(value)
