"""Soft actor-critic, with a learned temperature (Haarnoja et al., 2018)."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.bounded import BoundedPolicy
from rlrun.agents.critics import ContinuousAgent, ContinuousSettings, lowest_value
from rlrun.agents.distributions import LOG_ROOT_TAU
from rlrun.agents.schedules import Clock
from rlrun.jit import Array
from rlrun.replay.uniform import Sample
from rlrun.settings import Positive, Real
from rlrun.streams import Noise

if TYPE_CHECKING:
    from torch import Tensor

LOG_STD_RANGE = (-20, 2)


@dataclass(frozen=True, kw_only=True)
class SACSettings(ContinuousSettings):
    temperature: Positive
    learn_temperature: bool
    target_entropy: Real | None


def squashed_sample(outputs: "Tensor") -> tuple["Tensor", "Tensor"]:
    """An action tanh(mean + std x noise), which gradients pass through, and its log-probability."""
    import torch  # torch is imported where it is used, so that checking a config does not pay for it

    mean, log_std = outputs.chunk(2, dim=1)
    log_std, noise = log_std.clamp(*LOG_STD_RANGE), torch.randn_like(mean)
    unsquashed = mean + log_std.exp() * noise
    log_slope = 2 * (math.log(2) - unsquashed - torch.nn.functional.softplus(-2 * unsquashed))  # of tanh
    return unsquashed.tanh(), (-0.5 * noise**2 - log_std - LOG_ROOT_TAU - log_slope).sum(dim=1)


class SquashedPolicy(BoundedPolicy):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.actor = setup.net("actor", 2 * setup.action_size)  # means, then log standard deviations

    def choose(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        outputs, size = self.actor.predict(self.scaled(obs)), self.setup.action_size
        mean, std = outputs[:, :size], np.exp(outputs[:, size:].clip(*LOG_STD_RANGE))
        return np.tanh(mean if deterministic else mean + std * noise.normal(size))

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        return self.stretched(self.choose(obs, noise, deterministic))


class SAC(ContinuousAgent):
    Settings = SACSettings
    Policy = SquashedPolicy

    def __init__(self, setup: Setup, clock: Clock) -> None:
        import torch

        from rlrun.networks.pytorch import TorchOptimiser

        super().__init__(setup, clock)
        start = math.log(self.settings.temperature)
        self.log_temperature = torch.tensor(start, device=setup.engine.device, requires_grad=True)
        self.temperature_optimiser = TorchOptimiser([self.log_temperature], self.settings)

    def explore(self, obs: Array) -> Array:
        return self.policy.choose(obs, self.noise, deterministic=False)

    def update(self, batch: Sample) -> Array:
        import torch

        settings, actor, batch = self.settings, self.policy.actor, self.on_device(batch)
        with torch.no_grad():
            temperature = self.log_temperature.exp()
            next_action, next_log_prob = squashed_sample(actor(batch.next_obs))
            next_value = (
                lowest_value(self.target_critics, batch.next_obs, next_action) - temperature * next_log_prob
            )
        errors = self.fit_critics(batch, next_value)

        action, log_prob = squashed_sample(actor(batch.obs, learning=True))
        actor_loss = (temperature * log_prob - lowest_value(self.critics, batch.obs, action)).mean()
        self.actor_optimiser.minimise(actor_loss, self.lr)

        entropy = -log_prob.detach().mean()
        if settings.learn_temperature:  # it rises while the policy has less entropy than wanted
            wanted = -self.setup.action_size if settings.target_entropy is None else settings.target_entropy
            self.temperature_optimiser.minimise(self.log_temperature * (entropy - wanted), self.lr)
        self.move_target_critics()
        self.record(actor_loss=actor_loss, entropy=entropy, temperature=temperature)
        return errors
