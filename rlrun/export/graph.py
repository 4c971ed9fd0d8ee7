"""A policy's best actions as a torch module, which can be traced."""

from collections.abc import Callable

from torch import Tensor, nn

from rlrun.agents.base import Policy
from rlrun.networks.lazy import Obs


def _modules(held: object) -> list[nn.Module]:
    if isinstance(held, Policy | dict | list | tuple):
        parts = (
            vars(held).values()
            if isinstance(held, Policy)
            else held.values()
            if isinstance(held, dict)
            else held
        )
        return [module for part in parts for module in _modules(part)]
    return [held] if isinstance(held, nn.Module) else []


class Graph(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.layout, self.nets = policy.setup.layout, nn.ModuleList(_modules(policy))
        self.best_actions: Callable[[Obs, Tensor | None], Tensor] = policy.best_actions  # type: ignore[attr-defined]

    def forward(self, obs: Tensor) -> Tensor:
        """`obs` is one array, as the environment's flattened."""
        layout = self.layout
        mask = obs[..., -layout.mask :] > 0 if layout.mask_in_rows else None
        return self.best_actions(layout.split(obs) if layout.named else obs, mask)
