"""The settings that all agents with neural networks share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from rlrun.agents.base import Setup
from rlrun.agents.schedules import Clock
from rlrun.config.switches import Needs, Parts
from rlrun.config.types import Fraction, Positive, PositiveCount
from rlrun.networks.spec import ANY_LAYERS, Layers, OptimiserSettings


def _has_hidden_products(own: DeepSettings, parts: Parts) -> object:
    """Whether `agent.precision` has any layer to act on.

    A built-in network's last layer and its recurrent layer always compute in float32.
    """
    network = parts.setup.network
    if parts.has_users_code or not isinstance(network, Layers):
        return True
    return ANY_LAYERS.is_on(network, parts) or getattr(own, "mixer", None) == "monotonic"


HIDDEN_PRODUCTS = Needs(ANY_LAYERS.switch, _has_hidden_products)
NOT_ONLY_IMAGES = Needs(
    "an observation that is not only images", lambda _, parts: parts.setup.layout.normalisable
)
SCALED_REWARDS = Needs("agent.normalise_reward=true", lambda own, _: own.normalise_reward)
ANYTHING_SCALED = Needs(
    "agent.normalise_obs=true or agent.normalise_reward=true",
    lambda own, _: own.normalise_obs or own.normalise_reward,
)


@dataclass(frozen=True, kw_only=True)
class DeepSettings(OptimiserSettings):
    lr: Positive
    gamma: Fraction
    update_every: PositiveCount
    engine: Literal["auto", "compiled", "torch"]
    precision: Annotated[Literal["float32", "bfloat16"], HIDDEN_PRODUCTS]
    normalise_obs: Annotated[bool, NOT_ONLY_IMAGES]
    normalise_reward: bool
    normaliser: Annotated[Literal["clipped", "invariant"], ANYTHING_SCALED]
    return_spread: Annotated[Positive, SCALED_REWARDS]
    reward_clip: Positive | None

    def for_players(self, count: int) -> Self:
        """Returns the settings for independent learners, where an environment step is `count` transitions."""
        return self


def gamma_at(clock: Clock, setup: Setup[DeepSettings]) -> float:
    return setup.settings.gamma * setup.schedule.discount.at(clock)
