"""A policy's best actions as a torch module to trace, with the environment's spaces at both ends."""

from collections.abc import Callable

import numpy as np
import torch
from gymnasium.spaces import Discrete, MultiDiscrete, Space
from torch import Tensor, nn

from rlrun.agents.base import Policy
from rlrun.envs.gym.actions import Actions
from rlrun.envs.gym.interface import Interface
from rlrun.envs.gym.masks import MASK
from rlrun.envs.layout import WHOLE
from rlrun.envs.zoo.seats import Seat, Seats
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
    """It takes `obs`, or if `raw` an input for each leaf of the observation; then, if `masked`, the mask.

    A policy with memory takes that last, and gives it last.
    """

    def __init__(
        self, policy: Policy, interface: Interface | None, seats: Seats | None, raw: bool, masked: bool
    ) -> None:
        super().__init__()
        self.layout, self.obs_space = policy.setup.layout, policy.setup.obs_space
        self.interface, self.seats, self.raw, self.masked = interface, seats, raw, masked
        self.has_memory = policy.setup.memory is not None
        self.nets = nn.ModuleList(_modules(policy))
        self.best_actions: BestActions = policy.best_actions  # type: ignore[attr-defined]

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        if not self.has_memory:
            return self._actions(inputs, lambda obs: obs)
        memory, next_memory = inputs[-1], inputs[-1].clone()
        return [*self._actions(inputs[:-1], lambda obs: Recalled(obs, memory, next_memory)), next_memory]

    def _actions(self, inputs: list[Tensor], recalled: Callable[[Obs], Inputs]) -> list[Tensor]:
        layout, interface = self.layout, self.interface
        flat = self._flat(inputs[: len(inputs) - self.masked]) if self.raw and interface else inputs[0]
        parts = layout.split(flat) if layout.named else {WHOLE: flat}
        flags = inputs[-1] if self.masked else None
        if layout.mask and layout.players:
            flags = flat[..., -layout.mask :] > 0
        elif flags is None and interface and interface.sees_flags:
            flags = (parts[MASK][:, -1] if layout.frames else parts[MASK]).flatten(1) != 0
        if flags is not None and interface:
            flags = _masks(interface.actions, flags)
        if layout.mask_in_rows and interface:
            seen = torch.ones(flat.shape[0], layout.mask) if flags is None else flags.float()
            flat = torch.cat([flat.flatten(1).float(), seen], 1)
        actions = self.best_actions(recalled(parts if layout.named else flat), flags)
        if self.seats and self.seats.converts_actions:
            each = enumerate(self.seats.each.values())
            return [
                member for i, seat in each for member in _by_leaf(seat.actions, _own(seat, actions[:, i]))
            ]
        return _by_leaf(interface.actions, actions) if interface else [actions]

    def _flat(self, inputs: list[Tensor]) -> Tensor:
        assert self.interface
        observations = self.interface.observations
        if observations.is_box:
            return inputs[0] if self.obs_space.dtype == np.uint8 else inputs[0].float()
        frames = self.obs_space.shape[:-1]
        leaves = [leaf for _, leaf in observations.leaves.values()]
        return torch.cat(
            [
                _flattened(leaf, x.reshape(x.shape[0], *frames, -1))
                for leaf, x in zip(leaves, inputs, strict=True)
            ],
            -1,
        )


def _flattened(leaf: Space[object], values: Tensor) -> Tensor:
    """As Gymnasium does it: each choice becomes one-hot."""
    if not isinstance(leaf, Discrete | MultiDiscrete):
        return values.float()
    counts = np.ravel(leaf.n if isinstance(leaf, Discrete) else leaf.nvec)
    options = np.concatenate(
        [start + np.arange(count) for start, count in zip(np.ravel(leaf.start), counts, strict=True)]
    )
    return (
        values[..., np.arange(len(counts)).repeat(counts).tolist()].long() == torch.tensor(options).long()
    ).float()


def _masks(actions: Actions, flags: Tensor) -> Tensor:
    if actions.table is None:
        return flags
    places = torch.tensor(actions.table + actions.starts)
    return flags.float()[:, places].sum(2) == len(actions.choices)


def _own(seat: Seat, chosen: Tensor) -> Tensor:
    """`Seat.own`, in PyTorch's operations."""
    space = seat.actions.space
    if isinstance(space, Discrete):
        return chosen.clamp(max=int(space.n) - 1)
    return chosen[:, : seat.action_size].clamp(torch.tensor(space.low), torch.tensor(space.high))


def _by_leaf(actions: Actions, chosen: Tensor) -> list[Tensor]:
    """`Actions.by_leaf`, in PyTorch's operations."""
    rows = (
        chosen.reshape(chosen.shape[0], -1) if actions.table is None else torch.tensor(actions.table)[chosen]
    )
    members = []
    for leaf in actions.leaves:
        values = rows[:, leaf.columns]
        if leaf.start is not None:
            values = values.long() + torch.tensor(leaf.start)
        elif leaf.space.dtype != np.float32:
            values = values.round() if leaf.is_whole and actions.mode != "legacy" else values
            values = values.double().clamp(*map(torch.tensor, leaf.bounds()))
        members.append(values.to(getattr(torch, str(leaf.space.dtype))).reshape(-1, *leaf.space.shape))
    return members
