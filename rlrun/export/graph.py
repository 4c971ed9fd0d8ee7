"""Wraps a policy as a torch module to trace, which takes and returns the environment's own spaces."""

from collections.abc import Callable

import torch
from gymnasium.spaces import Discrete, MultiDiscrete
from torch import Tensor, nn

from rlrun.agents.base import Policy
from rlrun.envs.convert.arrays import cast
from rlrun.envs.convert.masks import MASK
from rlrun.envs.convert.members import one_hot
from rlrun.envs.layout import WHOLE
from rlrun.envs.spaces import Spaces
from rlrun.networks.lazy import Obs
from rlrun.networks.sequences import Inputs, Recalled

BestActions = Callable[["Inputs", Tensor | None], Tensor]


def _modules(held: object) -> list[nn.Module]:
    if isinstance(held, Policy | dict):
        held = list(vars(held).values() if isinstance(held, Policy) else held.values())
    if isinstance(held, list | tuple):
        return [module for part in held for module in _modules(part)]
    return [held] if isinstance(held, nn.Module) else []


class Graph(nn.Module):
    """The module that is exported, which maps observations to the policy's best actions.

    Its inputs are `obs`, or one for each leaf of the observation if `raw`, and then the mask if `masked`. For
    a policy with memory, the memory is the last input and the last output.
    """

    def __init__(self, policy: Policy, spaces: Spaces, raw: bool, masked: bool) -> None:
        super().__init__()
        self.spaces, self.raw, self.masked = spaces, raw, masked
        self.has_memory = policy.setup.memory is not None
        self.nets = nn.ModuleList(_modules(policy))
        self.best_actions: BestActions = policy.best_actions  # type: ignore[attr-defined]

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        if not self.has_memory:
            return self._actions(inputs, lambda obs: obs)
        memory, next_memory = inputs[-1], inputs[-1].clone()
        return [*self._actions(inputs[:-1], lambda obs: Recalled(obs, memory, next_memory)), next_memory]

    def _actions(self, inputs: list[Tensor], recalled: Callable[[Obs], Inputs]) -> list[Tensor]:
        layout, converter = self.spaces.layout, self.spaces.one_player
        flat = self._flat(inputs[: len(inputs) - self.masked]) if self.raw and converter else inputs[0]
        parts = layout.split(flat) if layout.named else {WHOLE: flat}
        flags = inputs[-1] if self.masked else None
        if layout.mask and layout.players:
            flags = flat[..., -layout.mask :] > 0
        elif flags is None and converter and converter.sees_flags:
            flags = (parts[MASK][:, -1] if layout.frames else parts[MASK]).flatten(1) != 0
        if flags is not None and converter:
            flags = converter.actions.masks(flags)
        if layout.mask_in_rows and converter:
            seen = torch.ones(flat.shape[0], layout.mask) if flags is None else flags.float()
            flat = torch.cat([flat.flatten(1).float(), seen], 1)
        actions = self.best_actions(recalled(parts if layout.named else flat), flags)
        return list(self.spaces.by_leaf(actions).values())

    def _flat(self, inputs: list[Tensor]) -> Tensor:
        assert self.spaces.converter
        observations, space = self.spaces.converter.observations, self.spaces.obs
        if observations.is_box:
            return cast(inputs[0], space.dtype)
        columns = []
        for (_, leaf), values in zip(observations.leaves.values(), inputs, strict=True):
            rows = values.reshape(values.shape[0], *space.shape[:-1], -1)
            rows = one_hot(leaf, rows.long()) if isinstance(leaf, Discrete | MultiDiscrete) else rows
            columns.append(cast(rows, space.dtype))
        return torch.cat(columns, -1)
