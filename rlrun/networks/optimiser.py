"""Adam, RMSprop and SGD, with gradient clipping, and with the learning rate given at each step.

They take the same steps and store the same state as `torch.optim`'s classes, which are avoided because their
first use imports a compiler.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from rlrun.attributes import to_numpy
from rlrun.compiler.live import unwatched
from rlrun.networks.spec import OptimiserSettings
from rlrun.state import Misfit, require_names

AVERAGES = {
    "adam": ("exp_avg", "exp_avg_sq"),
    "rmsprop": ("momentum_buffer", "square_avg"),
    "sgd": ("momentum_buffer",),
}

ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "weight_decay": 0, "fused": True}
ADAM |= {"amsgrad": False, "maximize": False}
_adam = unwatched(adam)  # it keeps no state of its own


class Optimiser:
    def __init__(self, parameters: Sequence[Tensor], settings: OptimiserSettings) -> None:
        self.parameters, self.settings = list(parameters), settings
        self.state = [
            {"step": torch.zeros((), device=weight.device)}
            | {name: torch.zeros_like(weight) for name in AVERAGES[settings.optimiser]}
            for weight in self.parameters
        ]

    def minimise(self, loss: Tensor, lr: float) -> None:
        """Takes a gradient step on `loss`. Gradients are computed only for this optimiser's weights."""
        loss.backward(inputs=self.parameters)
        self.step(lr)

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Clips the gradients by their joint norm, updates the weights, and clears the gradients."""
        s = self.settings
        reached = [pair for pair in zip(self.parameters, self.state, strict=True) if pair[0].grad is not None]
        weights, states = [weight for weight, _ in reached], [state for _, state in reached]
        if s.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(weights, s.max_grad_norm)
        gradients: list[Any] = [weight.grad for weight in weights]
        if s.optimiser == "adam":
            steps, means, squares = ([each[name] for each in states] for name in ("step", *AVERAGES["adam"]))
            _adam(weights, gradients, means, squares, [], steps, lr=lr, eps=s.optimiser_eps, **ADAM)
        for weight, gradient, state in zip(weights, gradients, states, strict=True):
            weight.grad = None
            if s.optimiser == "adam":
                continue
            if s.optimiser == "rmsprop":
                gradient = gradient / (
                    state["square_avg"].lerp_(gradient.square(), 0.01).sqrt() + s.optimiser_eps
                )
            if s.momentum:
                gradient = state["momentum_buffer"].mul_(s.momentum).add_(gradient)
            weight.sub_(lr * gradient)
            state["step"].add_(1)

    def state_dict(self) -> dict[str, Any]:
        state = [{name: to_numpy(value) for name, value in each.items()} for each in self.state]
        return {"state": dict(enumerate(state)), "param_groups": [{"params": list(range(len(state)))}]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Loads the state. As in PyTorch, a missing entry has not been needed yet, and so is zero."""
        require_names(("state", "param_groups"), state)
        if (count := len(state["param_groups"][0]["params"])) != len(self.parameters):
            raise Misfit(f"are {count}, and here they are {len(self.parameters)}", "weights")
        for index, own in enumerate(self.state):
            saved = {
                name: value for name, value in state["state"].get(index, {}).items() if value is not None
            }
            require_names([name for name in saved if name in own], saved)
            for name, value in own.items():
                if name in saved and saved[name].shape != value.shape:
                    raise Misfit(f"is {tuple(saved[name].shape)}, and here it is {tuple(value.shape)}", name)
                value.copy_(torch.tensor(to_numpy(saved.get(name, 0))))
