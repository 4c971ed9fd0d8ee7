"""What every agent with a network shares: its common settings, and scaling of observations and rewards."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from rlrun.agents.base import Agent, Policy, Setup
from rlrun.agents.schedules import Clock
from rlrun.envs.base import Step
from rlrun.envs.joint import players_axis
from rlrun.errors import UserError
from rlrun.jit import Array
from rlrun.networks.normaliser import Normaliser
from rlrun.networks.spec import OptimiserSettings
from rlrun.replay.uniform import Column
from rlrun.settings import Fraction, Positive, PositiveCount


@dataclass(frozen=True, kw_only=True)
class LearnerSettings(OptimiserSettings):
    lr: Positive
    gamma: Fraction
    update_every: PositiveCount
    engine: Literal["auto", "compiled", "torch"] = "auto"
    normalise_obs: bool = False
    normalise_reward: bool = False
    reward_clip: Positive | None = None

    def needs_torch(self) -> str | None:
        """What in these settings the compiled engine lacks."""
        return None

    def for_players(self, count: int) -> Self:
        """For an independent learner, to which a step of the environment is `count` steps."""
        return self


class NetworkPolicy(Policy):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.obs_scale = (
            Normaliser(math.prod(setup.obs_space.shape)) if setup.settings.normalise_obs else None
        )
        self.reward_scale = Normaliser(1) if setup.settings.normalise_reward else None

    def scaled(self, obs: Array) -> Array:
        if self.obs_scale is None:
            return obs
        scaled = self.obs_scale.standardise(obs)
        if mask := self.setup.mask:
            scaled[..., -mask:] = obs[..., -mask:]
        return scaled

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in "obs", "reward":
            if state.get(f"{name}_scale") and getattr(self, f"{name}_scale") is None:
                raise UserError(f"That policy learned with agent.normalise_{name}=true. Set it here too.")
        super().load_state_dict(state)


class Learner(Agent):
    learns_from_shares: ClassVar[bool] = False  # each player's own reward, and not the team's

    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        self.reward_shape = players_axis(setup.obs_space) if self.learns_from_shares else ()
        self._running_returns = np.zeros((setup.num_envs, *self.reward_shape))

    @property
    def lr(self) -> float:
        return self.settings.lr * self.setup.schedule.lr.at(self.clock)

    def obs_column(self, scaled: bool) -> Column:
        space = self.setup.obs_space
        return Column(space.shape, np.float32 if scaled and self.settings.normalise_obs else space.dtype)

    def action_column(self) -> Column:
        return Column(self.setup.action_shape, np.int64 if self.setup.discrete else np.float32)

    def take_in(self, obs: Array, step: Step) -> Step:
        """Updates the running scales. Returns the step with its rewards clipped."""
        if self.learns_from_shares:
            step = step._replace(reward=step.shares)
        if clip := self.settings.reward_clip:
            step = step._replace(reward=step.reward.clip(-clip, clip))
        if self.policy.obs_scale is not None:
            self.policy.obs_scale.update(obs[step.valid])
        if self.policy.reward_scale is not None:
            # Rewards are scaled so that discounted returns have unit variance (Engstrom et al., 2020).
            self._running_returns = self.settings.gamma * self._running_returns + step.reward
            self.policy.reward_scale.update(self._running_returns[step.valid].ravel())
            self._running_returns[step.ended] = 0
        return step

    def scaled_reward(self, reward: Array) -> Array:
        return reward if self.policy.reward_scale is None else self.policy.reward_scale.rescale(reward)

    def abandon_episodes(self) -> None:
        self._running_returns[:] = 0

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"lr": self.lr}
