"""The base class of policies that act on Q-values, as in DQN, PQN and QMIX."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Self

from rlrun.agents.base import Setup
from rlrun.agents.deep_policy import DeepPolicy
from rlrun.agents.explore.strategy import act_on, action_rows, epsilon_greedy, last_epsilon
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Matrix, Struct, method
from rlrun.networks.distributions import masked
from rlrun.networks.lazy import Tensor, torch
from rlrun.networks.recorded import Outputs, Predictor
from rlrun.networks.sequences import Inputs

MARGIN = 0.05  # in the units of a batch's rewards


class _EpsilonDraws(Struct):
    values: Predictor
    epsilon: float

    @method
    def draw(self, obs: Matrix, noise: Noise) -> Matrix:
        return action_rows(epsilon_greedy(self.values.of_rows(obs, obs), noise, self.epsilon))


class ActionValuePolicy(DeepPolicy):
    def __init__(self, setup: Setup[Any]) -> None:
        super().__init__(setup)
        self.predictions["allowed_q_values"] = Outputs(math.prod(setup.action_shape) * setup.action_size)

    def q_values(self, obs: Inputs) -> Tensor:
        """Q-values, shaped (batch, actions), or (batch, players, actions) with several players."""
        raise NotImplementedError

    def allowed_q_values(self, obs: Inputs, mask: Tensor | None) -> Tensor:
        return masked(self.q_values(obs), mask, -math.inf)

    def mode(self, obs: Inputs, mask: Tensor | None) -> Tensor:
        return masked(self.q_values(obs), mask).argmax(-1)

    def distance_to(self, other: Self, obs: Inputs, mask: Tensor | None) -> Tensor:
        """How far `other`'s best action is from leading by a margin (Hester et al., 2018)."""
        with torch.no_grad():
            theirs = other.mode(obs, mask)[:, None]
        q = self.q_values(obs)
        is_other = torch.arange(q.shape[1], device=q.device) != theirs
        return (masked(q + MARGIN * is_other.float(), mask).amax(1) - q.gather(1, theirs)[:, 0]).mean()

    def action_values(self, obs: Array) -> Array:
        """Q-values for raw observations, with a row for each player. A masked action gets minus infinity."""
        return self.predict("allowed_q_values", self.normalised(obs)).reshape(-1, self.setup.action_size)

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        return act_on(self.action_values(obs), self.setup, noise, deterministic)

    def draw_kernel(self, thread: int) -> Callable[[Matrix, Noise], Matrix]:
        return _EpsilonDraws(
            values=self.predictor("allowed_q_values", thread), epsilon=last_epsilon(self.setup)
        ).draw
