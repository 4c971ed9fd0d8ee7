"""REINFORCE (Williams, 1992): a policy-gradient step on whole episodes, weighted by their returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import model_validator

from rlrun.agents.actor_critic import ActorCritic, ActorCriticSettings, Steps, entropy_weight, steps_of
from rlrun.agents.base import Setup
from rlrun.agents.deep import DeepAgent
from rlrun.agents.deep_settings import gamma_at
from rlrun.agents.off_policy import action_column
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array
from rlrun.compiler.live import Unrecordable
from rlrun.config.switches import Needs
from rlrun.config.types import NonNegative
from rlrun.envs.base import Step
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.recorded import RecordedUpdate
from rlrun.replay.episodes import Episodes
from rlrun.replay.rollout import Experience, explained_variance
from rlrun.replay.uniform import Column


@dataclass(frozen=True, kw_only=True)
class ReinforceSettings(ActorCriticSettings):
    baseline: bool
    value_weight: Annotated[NonNegative, Needs("agent.baseline=true", lambda own, _: own.baseline)]

    @model_validator(mode="before")
    @classmethod
    def _normalises_with_a_baseline(cls, values: Any) -> Any:
        """Makes `normalise_advantage=null` follow `baseline`: subtracting the mean is a baseline too."""
        if isinstance(values, dict) and values.get("normalise_advantage", False) is None:
            return values | {"normalise_advantage": values.get("baseline")}
        return values


class Reinforce(DeepAgent):
    Settings, Policy = ReinforceSettings, ActorCritic
    settings: ReinforceSettings
    policy: ActorCritic
    actions = ("discrete", "bounded", "unbounded")
    masks = takes_parts = needs_whole_episodes = True
    curves = ("lr", "discount", "entropy")
    stored, scratch = {"episodes": "episodes", "optimiser": "optimiser"}, ("drawn", "_recorded")

    def __init__(self, setup: Setup[ReinforceSettings], clock: Clock) -> None:
        super().__init__(setup, clock)
        self.episodes = Episodes(
            setup.num_envs, Column(setup.layout.shape, setup.layout.dtype), action_column(setup)
        )
        self.optimiser = setup.engine.optimiser(self.policy.nets(), self.settings)
        self._recorded: dict[int, RecordedUpdate] = {}  # by its number of rows

    @property
    def value_weight(self) -> float:
        return self.settings.value_weight if self.settings.baseline else 0.0

    def act(self, obs: Array) -> Array:
        self.drawn = self.policy.as_actions(
            self.policy.predict("drawn", self.policy.normalised(obs), self.noise)
        )
        return self.policy.within_bounds(self.drawn)

    def observe(self, obs: Array, actions: Array, step: Step) -> None:
        s, policy, step = self.settings, self.policy, self.normalisers.update(obs, step)
        self.episodes.add(obs, self.drawn, policy.rewards.to_keep(step.reward), step.valid)
        unit = policy.rewards.kept_unit()
        for env in step.ended.nonzero()[0].tolist():
            bootstrap = s.baseline and step.truncated[env]
            last_value = (
                policy.state_values(policy.normalised(step.obs[env : env + 1])).item() if bootstrap else 0.0
            )
            self.episodes.finish(env, gamma_at(self.clock, self.setup), unit * last_value)
        if self.episodes.finished_steps * self.setup.seats < s.update_every:
            return
        obs, actions, returns = self.episodes.drain()
        obs = policy.normalised(obs)
        advantage = returns = returns / unit
        if s.baseline:
            advantage = returns - policy.state_values(obs)
            self.record(explained_variance=explained_variance(advantage, returns))
        self.learn_from(Experience(obs, actions, np.zeros_like(returns), advantage, returns))
        self.clock.updates += 1

    def learn_from(self, batch: Experience) -> None:
        count = len(batch.obs)
        if not self.setup.engine.is_compiled:
            self.update(steps_of(self.policy, batch), torch.full((count,), 1 / count, device=self.device))
            return
        # A tape serves one batch size. So the batch is padded with steps of weight 0, up to one of four sizes
        # between each two powers of two.
        rows = np.arange(count + -count % (1 << max(count.bit_length() - 3, 0)))
        columns = *batch.rows(rows % count)[:5], (rows < count).astype(np.float32) / count
        if len(rows) not in self._recorded:
            self._recorded[len(rows)] = self.recorded(self._update_on_tensors, columns, observations=1)
        self._recorded[len(rows)](*columns)

    def _update_on_tensors(self, obs: Obs, mask: Tensor | None, *others: Tensor) -> None:
        self.update(Steps._make((obs, *others[:-1], mask)), others[-1])

    def record_tapes(self) -> None:
        """Records the update.

        Refuses batch norm and subclasses, whose batch means would count the padding.
        """
        modules = [part for net in self.policy.nets() for part in net.modules()]
        if type(self) is not Reinforce or any(hasattr(part, "running_mean") for part in modules):
            raise Unrecordable("REINFORCE with batch norm or a subclass, since its batches are padded")
        super().record_tapes()
        layout, action = self.policy.layout, action_column(self.setup)
        obs, actions = np.zeros((2, *layout.shape), layout.dtype), np.zeros((2, *action.shape), action.dtype)
        self.recorded(
            self._update_on_tensors, [obs, actions, *np.ones((4, 2), np.float32)], 1
        ).program.record(2)

    def update(self, batch: Steps, weight: Tensor) -> None:
        loss = self.loss(batch, weight)
        self.minimise(loss, self.optimiser)
        self.record(loss=loss)

    def loss(self, batch: Steps, weight: Tensor) -> Tensor:
        """REINFORCE's loss. `weight` gives each step's share of the batch, and sums to 1."""
        (distribution, values), advantage = self.policy.evaluate(batch.obs, batch.mask), batch.advantage
        if self.settings.normalise_advantage:
            centred, others = advantage - weight @ advantage, 1 - weight[0]
            spread = (weight @ centred.square() / others).sqrt()
            advantage = torch.where(others > 0, centred / (spread + 1e-8), advantage)
        policy_loss = -weight @ (advantage * distribution.log_prob(batch.action))
        baseline_loss, entropy = weight @ (values - batch.returns).square(), weight @ distribution.entropy()
        self.record(policy_loss=policy_loss, value_loss=baseline_loss, entropy=entropy)
        loss = policy_loss + self.value_weight * baseline_loss - entropy_weight(self) * entropy
        return loss + (weight * self.policy.bound_losses(distribution)).sum()

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.episodes.lengths[:] = 0
