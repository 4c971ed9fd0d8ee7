"""The policy of REINFORCE, A2C and PPO: a stochastic actor, and a critic that estimates state values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple, Self

import numpy as np

from rlrun.agents.base import Agent, Setup
from rlrun.agents.deep_policy import DeepPolicy
from rlrun.agents.deep_settings import DeepSettings
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Matrix
from rlrun.config.switches import Needs, Parts
from rlrun.config.types import NonNegative, Real
from rlrun.networks.distributions import ActionDistribution
from rlrun.networks.lazy import Tensor, torch
from rlrun.networks.recorded import Outputs
from rlrun.networks.sequences import Inputs
from rlrun.replay.rollout import Experience

if TYPE_CHECKING:
    from rlrun.networks.modules import Bias, Network


def numbers_in_action(setup: Setup[object]) -> int:
    return 0 if setup.discrete else setup.action_size - len(setup.choices)


def _has_a_bound(_: object, parts: Parts) -> bool:
    setup = parts.setup
    return bool(numbers_in_action(setup) and np.isfinite(setup.bounds)[:, len(setup.choices) :].any())


CONTINUOUS = Needs("continuous actions", lambda _, parts: numbers_in_action(parts.setup))
WITH_A_BOUND = Needs("continuous actions with a bound", _has_a_bound)


@dataclass(frozen=True, kw_only=True)
class ActorCriticSettings(DeepSettings):
    entropy_weight: Real
    value_weight: NonNegative
    normalise_advantage: bool
    log_std: Annotated[Real, CONTINUOUS]
    bound_penalty: Annotated[NonNegative, WITH_A_BOUND]
    squash: Annotated[bool, WITH_A_BOUND]
    shared_network: bool | None

    def for_players(self, count: int) -> Self:
        return replace(self, update_every=self.update_every * count)


class Steps(NamedTuple):
    """A batch of steps that the policy has just played, normalised and on the run's device."""

    obs: Inputs  # Sequences, if the network is recurrent
    action: Tensor  # as it was drawn, before any clipping to the environment's bounds
    log_prob: Tensor  # the action's log-probability when it was drawn
    advantage: Tensor
    returns: Tensor  # what the critic should have predicted
    mask: Tensor | None  # the actions that were allowed, if some can be forbidden


def steps_of(policy: DeepPolicy, batch: Experience) -> Steps:
    obs, mask = policy.tensors(batch.obs)
    return Steps._make((obs, *map(policy.tensor, batch[1:]), mask))


def entropy_weight(agent: Agent) -> float:
    return agent.settings.entropy_weight * agent.setup.schedule.entropy.at(agent.clock)


def standardised(values: Tensor) -> Tensor:
    return (values - values.mean()) / (values.std() + 1e-8) if len(values) > 1 else values


class ActorCritic(DeepPolicy):
    settings: ActorCriticSettings
    stored = {"actor": "actor", "critic": "critic", "log_std": "log_std"}
    scratch: ClassVar[tuple[str, ...]] = ("choices", "outputs", "bounds", "squashing")

    def __init__(self, setup: Setup[ActorCriticSettings]) -> None:
        super().__init__(setup)
        self.choices, shared = setup.choices, self.settings.shared_network
        shared = setup.layout.has_images and not setup.layout.has_critic_parts if shared is None else shared
        numbers = numbers_in_action(setup)
        self.outputs = sum(self.choices) + numbers  # each choice's logits, then the numbers' means
        # A small last layer starts the policy near uniform. A shared network's last output is the value.
        self.actor = setup.net("actor", self.outputs + shared, output_gain=0.01, memory=setup.memory)
        # A separate critic has its own hidden state, which is stored after the actor's.
        start = setup.memory.width if setup.memory else 0
        self.critic = (
            None
            if shared
            else setup.net(
                "critic", 1, is_critic=True, output_gain=1.0, memory=setup.memory, memory_start=start
            )
        )
        self.log_std = setup.engine.bias(numbers) if numbers else None  # learned; added to agent.log_std
        self.bounds = tuple(map(self.tensor, setup.bounds)) if numbers else ()
        self.squashing: tuple[
            Tensor, ...
        ] = ()  # which outputs go through tanh, their middles and half-ranges
        if numbers and self.settings.squash:
            ends = np.pad(
                np.array(setup.bounds)[:, -numbers:], [(0, 0), (sum(self.choices), 0)], constant_values=np.inf
            )
            low, high = np.where(is_bounded := np.isfinite(ends).all(0), ends, 0)
            self.squashing = tuple(map(self.tensor, (is_bounded, (high + low) / 2, (high - low) / 2)))
        width = len(self.choices) + numbers
        self.predictions = {
            "mode": Outputs(width),
            "drawn": Outputs(width, len(self.choices), numbers),
            "drawn_and_valued": Outputs(width + 2, len(self.choices), numbers),
            "state_value": Outputs(1),
        }

    def nets(self) -> list[Network | Bias]:
        return [net for net in (self.actor, self.critic, self.log_std) if net is not None]

    def distribution(self, obs: Inputs, mask: Tensor | None = None) -> ActionDistribution:
        return self._distribution(self.actor(obs), mask)

    def values(self, obs: Inputs) -> Tensor:
        return (self.actor if self.critic is None else self.critic)(obs)[:, -1]

    def evaluate(self, obs: Inputs, mask: Tensor | None = None) -> tuple[ActionDistribution, Tensor]:
        """Returns the action distribution and the state values. A shared network is run only once."""
        outputs = self.actor(obs)
        return self._distribution(outputs, mask), outputs[:, -1] if self.critic is None else self.values(obs)

    def _distribution(self, outputs: Tensor, mask: Tensor | None) -> ActionDistribution:
        log_std = None if self.log_std is None else self.log_std.bias + self.settings.log_std
        outputs = outputs[:, : self.outputs]
        if self.squashing:
            is_bounded, middle, half = self.squashing
            outputs = torch.where(is_bounded, middle + half * outputs.tanh(), outputs)
        return ActionDistribution(outputs, self.choices, log_std, mask)

    def distance_to(self, other: Self, obs: Inputs, mask: Tensor | None) -> Tensor:
        with torch.no_grad():
            theirs = other.distribution(obs, mask)
        return theirs.divergence_of(self.distribution(obs, mask)).mean()

    def bound_losses(self, distribution: ActionDistribution) -> Tensor:
        """The penalty on Gaussian means that lie beyond the action's bounds.

        Out there every sample is clipped to the bound, so the policy gradient cannot bring the mean back.
        """
        if self.log_std is None or not self.settings.bound_penalty:
            return distribution.mean.new_zeros(1)
        low, high = (bound[len(self.choices) :] for bound in self.bounds)
        excess = distribution.mean - distribution.mean.detach().clamp(low, high)
        return self.settings.bound_penalty * excess.square().sum(1)

    def mode(self, obs: Inputs, mask: Tensor | None) -> Tensor:
        actions = self.distribution(obs, mask).mode()
        return actions if self.log_std is None else actions.clamp(*self.bounds)

    def drawn(self, obs: Inputs, mask: Tensor | None, draws: Tensor) -> Tensor:
        return self.distribution(obs, mask).sample(draws)

    def drawn_and_valued(self, obs: Inputs, mask: Tensor | None, draws: Tensor) -> Tensor:
        """Samples actions. Each row of the result is an action, its log-probability and the state's value."""
        distribution, values = self.evaluate(obs, mask)
        actions = distribution.sample(draws)
        return torch.column_stack([actions.float(), distribution.log_prob(actions), values])

    def state_value(self, obs: Inputs, mask: Tensor | None) -> Tensor:
        return self.values(obs)

    # The methods below are for acting, and take NumPy arrays.

    def state_values(self, normalised_obs: Array) -> Array:
        return self.predict("state_value", normalised_obs).flatten()

    def as_actions(self, rows: Array) -> Array:
        return rows[:, 0].astype(np.int64) if self.setup.discrete else rows

    def within_bounds(self, actions: Array) -> Array:
        return actions if self.log_std is None else actions.clip(*self.setup.bounds)

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        rows = self.predict("mode" if deterministic else "drawn", self.normalised(obs), noise)
        return self.within_bounds(self.as_actions(rows))

    def draw_kernel(self, thread: int) -> Callable[[Matrix, Noise], Matrix]:
        return self.predictor("drawn", thread).with_noise
