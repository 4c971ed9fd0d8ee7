"""Each kind of policy's best action, written in PyTorch's operations alone so that it can be traced."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from rlrun.agents.actor_critic import ActorCritic
from rlrun.agents.base import Policy
from rlrun.agents.ddpg import DeterministicPolicy
from rlrun.agents.dqn import QPolicy
from rlrun.agents.independent import IndependentPolicy
from rlrun.agents.maddpg import Actors
from rlrun.agents.neat import STEEPNESS, Champion
from rlrun.agents.qmix import TeamPolicy
from rlrun.agents.sac import SquashedPolicy
from rlrun.networks.normaliser import LIMIT
from rlrun.networks.pytorch import TorchNet


def _floats(values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def _scaled(policy: Any, obs: Tensor) -> Tensor:
    if (scale := policy.obs_scale) is None:
        return obs
    mean, factor = (
        _floats(each.reshape(obs.shape[1:])) for each in (scale.mean, (scale.variance + 1e-8) ** -0.5)
    )
    scaled, mask = ((obs - mean) * factor).clamp(-LIMIT, LIMIT), policy.setup.mask
    return torch.cat([scaled[..., :-mask], obs[..., -mask:]], dim=-1) if mask else scaled


def _best_allowed(policy: Any, q: Tensor, obs: Tensor) -> Tensor:
    mask = policy.setup.mask
    return (q.masked_fill(obs[:, -mask:] <= 0, -3e38) if mask else q).argmax(dim=1)


def _between_bounds(policy: Any, shares: Tensor) -> Tensor:
    low, high = _floats(policy.setup.action_space.low), _floats(policy.setup.action_space.high)
    return (low + shares * (high - low)).clamp(low, high)


def _named_rows(obs: Tensor) -> Tensor:
    names = torch.eye(obs.shape[1]).expand(obs.shape[0], -1, -1)
    return torch.cat([names, obs], dim=2).flatten(0, 1)


def _q(policy: Any, obs: Tensor) -> Tensor:
    q, distribution = policy.net(_scaled(policy, obs)), policy.distribution
    if distribution:
        q = q.unflatten(1, (-1, distribution.atoms))
    if policy.setup.settings.dueling:
        q = q[:, :1] + q[:, 1:] - q[:, 1:].mean(dim=1, keepdim=True)
    if distribution:
        settings = policy.setup.settings
        q = (q.softmax(dim=2) * torch.linspace(settings.v_min, settings.v_max, settings.atoms)).sum(dim=2)
    return _best_allowed(policy, q, obs)


def _actor_critic(policy: Any, obs: Tensor) -> Tensor:
    outputs, space = (
        policy.actor(_scaled(policy, obs))[:, : policy.setup.action_size],
        policy.setup.action_space,
    )
    return (
        outputs.argmax(dim=1)
        if policy.setup.discrete
        else outputs.clamp(_floats(space.low), _floats(space.high))
    )


def _tanh_actor(policy: Any, obs: Tensor) -> Tensor:
    outputs = policy.actor(_scaled(policy, obs))[:, : policy.setup.action_size]
    return _between_bounds(policy, (outputs.tanh() + 1) / 2)


def _actors(policy: Any, obs: Tensor) -> Tensor:
    obs = _scaled(policy, obs)
    outputs = torch.stack([actor(obs[:, i]) for i, actor in enumerate(policy.actors)], dim=1)
    return _between_bounds(policy, (outputs.tanh() + 1) / 2)


def _team(policy: Any, obs: Tensor) -> Tensor:
    rows = _named_rows(_scaled(policy, obs))
    return _best_allowed(policy, policy.net(rows), rows).unflatten(0, (-1, obs.shape[1]))


def _independent(policy: Any, obs: Tensor) -> Tensor:
    return GRAPHS[type(policy.each)](policy.each, _named_rows(obs)).unflatten(0, (-1, obs.shape[1]))


def _champion(policy: Any, obs: Tensor) -> Tensor:
    rows = obs.flatten(1).double() / (255 if obs.dtype == torch.uint8 else 1)
    zero, inputs = torch.zeros_like(rows[:, 0]), rows.shape[1]
    values: dict[int, Tensor] = {}
    for place, bias, links in policy.wiring:
        terms = (
            weight * (rows[:, source] if source < inputs else values[source]) for source, weight in links
        )
        values[place] = 1 / (1 + (-STEEPNESS * sum(terms, zero + bias)).exp())
    outputs = torch.stack([values.get(inputs + i, zero) for i in range(policy.outputs)], dim=1)
    if not policy.setup.discrete:
        return _between_bounds(policy, outputs.float())
    return (
        outputs.argmax(dim=1) if policy.outputs == policy.setup.action_size else (outputs[:, 0] <= 0.5).long()
    )


GRAPHS: dict[type, Callable[[Any, Tensor], Tensor]] = {
    QPolicy: _q,
    ActorCritic: _actor_critic,
    DeterministicPolicy: _tanh_actor,
    SquashedPolicy: _tanh_actor,
    Actors: _actors,
    TeamPolicy: _team,
    IndependentPolicy: _independent,
    Champion: _champion,
}


def has_graph(policy: Policy) -> bool:
    return type(getattr(policy, "each", policy)) in GRAPHS


class Graph(nn.Module):
    """For a policy on the PyTorch engine."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        held = vars(getattr(policy, "each", policy)).values()
        nets = [net for value in held for net in (value if isinstance(value, list) else [value])]
        self.nets = nn.ModuleList(net.module for net in nets if isinstance(net, TorchNet))

    def forward(self, obs: Tensor) -> Tensor:
        return GRAPHS[type(self.policy)](self.policy, obs)
