"""Wraps a policy as a torch module to trace, which takes and returns the environment's own spaces."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from gymnasium.spaces import Discrete, MultiDiscrete
from torch import Tensor, nn
from torch.nn.functional import pad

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
    a policy with memory, the memory is the last input and the last output. A set has an input for each leaf
    of its things, and then one for their count.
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
        if layout.sets:
            flat, parts = inputs[0], self._parts_with_sets(iter(inputs))
        else:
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
        pairs = zip(observations.leaves.values(), inputs, strict=True)
        return torch.cat([_numbers(leaf, values, space.dtype) for (_, leaf), values in pairs], -1)

    def _parts_with_sets(self, inputs: Iterator[Tensor]) -> dict[str, Tensor]:
        assert self.spaces.converter
        observations, dtype, parts = self.spaces.converter.observations, self.spaces.obs.dtype, {}
        for name, (_, leaf) in observations.leaves.items():
            if not (things := observations.sets.get(name)):
                parts[name] = _numbers(leaf, next(inputs), dtype).unflatten(
                    -1, observations.parts[name].shape
                )
                continue
            columns = []
            for _, own in things.each.leaves.values():  # one more slot, so that an empty set has some to pool
                values, axes = next(inputs), len(own.shape)
                columns.append(_numbers(own, pad(values, [0, 0] * axes + [0, 1]), dtype))
            rows = torch.cat(columns, -1)
            flags = (torch.arange(rows.shape[-2]) < next(inputs).clamp(max=rows.shape[-2] - 1)[..., None])[
                ..., None
            ]
            parts[name] = torch.cat([torch.where(flags, rows, 0), cast(flags, dtype)], -1)
        return parts


def _numbers(leaf: Any, values: Tensor, dtype: Any) -> Tensor:
    """Flattens a leaf's own axes, which are the last ones, as Gymnasium does."""
    rows = values.flatten(-len(leaf.shape)) if leaf.shape else values[..., None]
    return cast(one_hot(leaf, rows.long()) if isinstance(leaf, Discrete | MultiDiscrete) else rows, dtype)
