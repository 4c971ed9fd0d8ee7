"""TD3 (Fujimoto et al., 2018): a deterministic actor that is trained to maximise a critic's Q-value.

With one critic, no delay and no target noise it is DDPG (Lillicrap et al., 2016). Actions lie in [-1, 1].
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, ClassVar

from rlrun.agents import step_kernels
from rlrun.agents.base import Setup
from rlrun.agents.bounded import BoundedExploration, BoundedPolicy, NoiseSettings
from rlrun.agents.critics import Critics, CriticSettings
from rlrun.agents.deep import DeepAgent, StepKernels
from rlrun.agents.off_policy import ExperienceReplay, Transitions
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array
from rlrun.compiler.live import run_if
from rlrun.config.switches import Needs
from rlrun.config.types import NonNegative, PositiveCount
from rlrun.envs.base import Step
from rlrun.networks.lazy import Obs, Tensor, torch

TANH_TAIL = 2.0  # beyond this, tanh passes on less than a tenth of a gradient


@dataclass(frozen=True, kw_only=True)
class TD3Settings(NoiseSettings, CriticSettings):
    actor_delay: PositiveCount
    bound_penalty: NonNegative
    target_noise: NonNegative
    target_noise_clip: Annotated[
        NonNegative, Needs("agent.target_noise above 0", lambda own, _: own.target_noise)
    ]


class DeterministicPolicy(BoundedPolicy):
    stored = {"actor": "actor"}

    def __init__(self, setup: Setup[TD3Settings]) -> None:
        super().__init__(setup)
        self.actor = setup.net("actor", setup.action_size)

    def actions(self, obs: Obs) -> Tensor:
        return self.actor(obs).tanh()


class TD3(DeepAgent):
    Settings, Policy = TD3Settings, DeterministicPolicy
    settings: TD3Settings
    policy: DeterministicPolicy
    actions, has_critic = ("bounded",), True
    curves: ClassVar[tuple[str, ...]] = ("lr", "discount", "anchor")
    stored = {
        "replay": "replay",
        "explore": "exploration",
        "critics": "critics",
        "target_actor": "target_actor",
        "critic_optimiser": "critic_optimiser",
        "actor_optimiser": "actor_optimiser",
    }

    def __init__(self, setup: Setup[TD3Settings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.replay = ExperienceReplay(self, self.settings)
        self.exploration = BoundedExploration(self, self.policy, self.settings)
        self.critics = Critics(setup, self.settings)
        self.target_actor = DeterministicPolicy(setup).actor
        self.critic_optimiser = setup.engine.optimiser(self.critics.online, self.settings)
        self.actor_optimiser = setup.engine.optimiser([self.policy.actor], self.settings)

    def act(self, obs: Array) -> Array:
        return self.exploration.act(obs)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        self.replay.add(obs, self.exploration.observe(actions, step), self.normalisers.update(obs, step))
        if not self.settings.overlap:
            self.run_pending_updates()

    def run_pending_updates(self) -> None:
        self.replay.run_pending_updates()

    def step_kernels(self) -> StepKernels | None:
        return step_kernels.of_bounded(self) if self.takes_step_kernels else None

    def update(self, batch: Transitions) -> None:
        # The first update copies the actor to its target, because it may come from another run.
        run_if(self.clock.updates == 0, lambda: self.target_actor.polyak_update(self.policy.actor, 1.0))
        self.minimise(loss := self.critic_loss(batch), self.critic_optimiser)
        self.record(loss=loss)
        run_if((self.clock.updates + 1) % self.settings.actor_delay == 0, lambda: self.update_actor(batch))

    def update_actor(self, batch: Transitions) -> None:
        self.minimise(self.anchored(loss := self.actor_loss(batch), batch), self.actor_optimiser)
        self.record(actor_loss=loss)
        self.target_actor.polyak_update(self.policy.actor, self.settings.tau)
        self.critics.update_targets(self.settings.tau)

    def critic_loss(self, batch: Transitions) -> Tensor:
        s = self.settings
        with torch.no_grad():
            next_action = self.target_actor(batch.next_obs).tanh()
            if s.target_noise:  # it keeps the actor from exploiting a narrow peak of the critic
                noise = s.target_noise * torch.randn_like(next_action)
                next_action = (next_action + noise.clamp(-s.target_noise_clip, s.target_noise_clip)).clamp(
                    -1, 1
                )
            next_q = self.critics.low_values(batch.next_obs, next_action, target=True)  # (batch, atoms)
            target = batch.reward[:, None] + batch.discount[:, None] * next_q
        loss, q = self.critics.loss(batch.obs, batch.action, target, batch.weight)
        self.replay.prioritise(q - target.mean(1))
        self.record(q=q.mean())
        return loss

    def actor_loss(self, batch: Transitions) -> Tensor:
        if not (weight := self.settings.bound_penalty):
            return -self.critics.for_actor(batch.obs, self.policy.actions(batch.obs), lower=False).mean()
        unsquashed = self.policy.actor(batch.obs)
        loss = -self.critics.for_actor(batch.obs, unsquashed.tanh(), lower=False).mean()
        # Far out in the tails of tanh the critic's gradient vanishes, and the actor would stay at a bound.
        excess = (unsquashed.abs() - TANH_TAIL).relu()
        return loss + weight * excess.square().sum(1).mean()
