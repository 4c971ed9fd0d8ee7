"""Soft actor-critic, with a learned temperature (Haarnoja et al., 2018). Actions lie in [-1, 1].

With critics of quantiles it is TQC (Kuznetsov et al., 2020).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from rlrun.agents import step_kernels
from rlrun.agents.base import Setup
from rlrun.agents.bounded import OU_NOISE, BoundedExploration, BoundedPolicy
from rlrun.agents.critics import Critics, CriticSettings
from rlrun.agents.deep import DeepAgent, StepKernels
from rlrun.agents.off_policy import ExperienceReplay, OffPolicySettings, Transitions
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.config.switches import Needs
from rlrun.config.types import Fraction, NonNegative, Positive, Real
from rlrun.envs.base import Step
from rlrun.networks.distributions import LOG_SQRT_2PI
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.recorded import Outputs

LOG_STD_RANGE = (-20, 2)


@dataclass(frozen=True, kw_only=True)
class SACSettings(OffPolicySettings, CriticSettings):
    temperature: Positive
    learn_temperature: bool
    target_entropy: Annotated[
        Real | None, Needs("agent.learn_temperature=true", lambda own, _: own.learn_temperature)
    ]
    entropy_per_number: Annotated[
        Real,
        Needs(
            "agent.learn_temperature=true and agent.target_entropy=null",
            lambda own, _: own.learn_temperature and own.target_entropy is None,
        ),
    ]
    noise: Literal["none", "gaussian", "ou"]
    noise_sigma: Annotated[
        NonNegative, Needs("agent.noise=gaussian or ou", lambda own, _: own.noise != "none")
    ]
    noise_theta: Annotated[Fraction, OU_NOISE]

    def entropy_for(self, action_size: int) -> float:
        return self.entropy_per_number * action_size if self.target_entropy is None else self.target_entropy


class SquashedGaussian(BoundedPolicy):
    stored = {"actor": "actor"}

    def __init__(self, setup: Setup[SACSettings]) -> None:
        super().__init__(setup)
        self.actor = setup.net("actor", 2 * setup.action_size)
        self.predictions["drawn"] = Outputs(setup.action_size, normals=setup.action_size)

    def gaussian(self, obs: Obs) -> tuple[Tensor, Tensor]:
        """The Gaussian's mean and log standard deviation, before tanh."""
        mean, log_std = self.actor(obs).chunk(2, dim=1)
        return mean, log_std.clamp(*LOG_STD_RANGE)

    def actions(self, obs: Obs) -> Tensor:
        return self.gaussian(obs)[0].tanh()

    def sample(self, obs: Obs) -> tuple[Tensor, Tensor]:
        """Samples an action tanh(mean + std x noise) that gradients pass through, and its log-probability."""
        mean, log_std = self.gaussian(obs)
        noise = torch.randn_like(mean)
        unsquashed = mean + log_std.exp() * noise
        log_jacobian = 2 * (
            math.log(2) - unsquashed - torch.nn.functional.softplus(-2 * unsquashed)
        )  # of tanh
        return unsquashed.tanh(), (-0.5 * noise**2 - log_std - LOG_SQRT_2PI - log_jacobian).sum(dim=1)

    def drawn(self, obs: Obs, mask: None, draws: Tensor) -> Tensor:
        mean, log_std = self.gaussian(obs)
        return (mean + log_std.exp() * draws).tanh()

    def draw(self, normalised_obs: Array, noise: Noise) -> Array:
        return self.predict("drawn", normalised_obs, noise)


class SAC(DeepAgent):
    Settings, Policy = SACSettings, SquashedGaussian
    settings: SACSettings
    policy: SquashedGaussian
    actions, has_critic = ("bounded",), True
    curves = ("lr", "discount", "anchor")
    stored = {
        "replay": "replay",
        "explore": "exploration",
        "critics": "critics",
        "log_temperature": "log_temperature",
        "critic_optimiser": "critic_optimiser",
        "actor_optimiser": "actor_optimiser",
        "temperature_optimiser": "temperature_optimiser",
    }
    scratch = ("_entropy",)

    def __init__(self, setup: Setup[SACSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        s = self.settings
        self.replay = ExperienceReplay(self, s)
        # SAC's own samples are independent, so they seldom push one way for long. OU noise does.
        self.exploration = BoundedExploration(self, self.policy, s, "drawn")
        self.critics = Critics(setup, s)
        self.log_temperature, self.temperature_optimiser = self._learnable(math.log(s.temperature))
        self.critic_optimiser = setup.engine.optimiser(self.critics.online, s)
        self.actor_optimiser = setup.engine.optimiser([self.policy.actor], s)
        self._entropy: Tensor | None = None  # the entropy of the actions that `actor_loss` last drew

    def _learnable(self, start: float) -> tuple[Tensor, Any]:
        """Creates a learnable scalar, and returns it with its optimiser."""
        from rlrun.networks.optimiser import Optimiser

        number = torch.tensor(start, device=self.device, requires_grad=True)
        return number, Optimiser([number], self.settings)

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.detach().exp()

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
        s = self.settings
        self.minimise(critic_loss := self.critic_loss(batch), self.critic_optimiser)
        self.minimise(self.anchored(actor_loss := self.actor_loss(batch), batch), self.actor_optimiser)
        if self._entropy is None:  # a subclass has replaced `actor_loss` altogether
            with torch.no_grad():
                self._entropy = -self.policy.sample(batch.obs)[1].mean()
        self.record(
            loss=critic_loss, actor_loss=actor_loss, entropy=self._entropy, temperature=self.temperature
        )
        if s.learn_temperature:  # the temperature rises while the entropy is below its target
            excess = self._entropy - s.entropy_for(self.setup.action_size)
            self.temperature_optimiser.minimise(self.log_temperature * excess, self.lr)
        self.critics.update_targets(s.tau)
        self._entropy = None

    def critic_loss(self, batch: Transitions) -> Tensor:
        with torch.no_grad():
            next_action, next_log_prob = self.policy.sample(batch.next_obs)
            next_q = self.critics.low_values(batch.next_obs, next_action, target=True)  # (batch, atoms)
            soft_q = next_q - self.temperature * next_log_prob[:, None]
            target = batch.reward[:, None] + batch.discount[:, None] * soft_q
        loss, q = self.critics.loss(batch.obs, batch.action, target, batch.weight)
        self.replay.prioritise(q - target.mean(1))
        self.record(q=q.mean())
        return loss

    def actor_loss(self, batch: Transitions) -> Tensor:
        action, log_prob = self.policy.sample(batch.obs)
        self._entropy = -log_prob.detach().mean()
        return (self.temperature * log_prob - self.critics.for_actor(batch.obs, action, lower=True)).mean()
