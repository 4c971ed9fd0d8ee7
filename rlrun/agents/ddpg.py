"""DDPG (Lillicrap et al., 2016). With twin critics, a delayed actor and target noise it is TD3 (Fujimoto et
al., 2018)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.agents.base import Setup
from rlrun.agents.bounded import BoundedPolicy, NoiseSettings, NoisyAgent
from rlrun.agents.critics import ContinuousAgent, ContinuousSettings, lowest_value
from rlrun.agents.schedules import Clock
from rlrun.jit import Array
from rlrun.replay.uniform import Sample
from rlrun.settings import NonNegative, PositiveCount


@dataclass(frozen=True, kw_only=True)
class DDPGSettings(ContinuousSettings, NoiseSettings):
    actor_delay: PositiveCount
    target_noise: NonNegative
    target_noise_clip: NonNegative


class DeterministicPolicy(BoundedPolicy):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.actor: Any = setup.net("actor", setup.action_size)

    def best(self, obs: Array) -> Array:
        return np.tanh(self.actor.predict(self.scaled(obs)))


class DDPG(NoisyAgent, ContinuousAgent):
    Settings = DDPGSettings
    Policy = DeterministicPolicy

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        self.target_actor = DeterministicPolicy(setup).actor

    def update(self, batch: Sample) -> Array:
        import torch  # here, so that checking a config does not pay for it

        settings, actor, batch = self.settings, self.policy.actor, self.on_device(batch)
        if self.clock.updates == 0:
            self.target_actor.follow(actor, 1.0)  # the actor may have come from another run
        with torch.no_grad():
            next_action = self.target_actor(batch.next_obs).tanh()
            if settings.target_noise:
                jitter, limit = (
                    settings.target_noise * torch.randn_like(next_action),
                    settings.target_noise_clip,
                )
                next_action = (next_action + jitter.clamp(-limit, limit)).clamp(-1, 1)
            next_value = lowest_value(self.target_critics, batch.next_obs, next_action)
        errors = self.fit_critics(batch, next_value)

        if (self.clock.updates + 1) % settings.actor_delay == 0:
            actor_loss = -self.critics[0](batch.obs, actor(batch.obs, learning=True).tanh()).mean()
            self.actor_optimiser.minimise(actor_loss, self.lr)
            self.target_actor.follow(actor, settings.tau)
            self.move_target_critics()
            self.record(actor_loss=actor_loss)
        return errors
