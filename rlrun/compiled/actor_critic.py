"""The compiled form of agents/actor_critic.py."""

from typing import NamedTuple

import numpy as np

from rlrun.agents.actor_critic import ActorCritic, ActorCriticSettings
from rlrun.agents.base import Setup
from rlrun.compiled.agent import CompiledPolicy, as_rows, masks_of, normalised, split
from rlrun.compiled.distributions import Distribution, distribution_of, draw, log_prob_of
from rlrun.compiled.mlp import MLP, Bias
from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Indices, Masks, Matrix, Vector, method
from rlrun.replay.rollout import Experience

f32 = np.float32


class Steps(NamedTuple):
    """Steps that the policy has just played, as kernels take them."""

    obs: Matrix
    action: Matrix
    log_prob: Vector
    advantage: Vector
    returns: Vector
    masks: Masks


@kernel
def _last_column(outputs: Matrix) -> Vector:
    values = np.empty(len(outputs), f32)
    for i in range(len(outputs)):
        values[i] = outputs[i, -1]
    return values


class CompiledActorCritic(CompiledPolicy, ActorCritic):
    actor: MLP  # type: ignore[assignment]
    critic: MLP | None  # type: ignore[assignment]
    log_std: Bias | None  # type: ignore[assignment]
    first_log_std: float
    starts: Indices
    low: Vector
    high: Vector
    scratch = ("starts", "low", "high")

    def __init__(self, setup: Setup[ActorCriticSettings]) -> None:
        super().__init__(setup)
        self.starts, self.first_log_std = np.cumsum([0, *self.choices]), self.settings.log_std
        bounds = ([], []) if self.log_std is None else setup.bounds
        self.low, self.high = (np.array(bound, f32) for bound in bounds)

    @method
    def distribution_at(self, outputs: Matrix, masks: Masks) -> Distribution:
        log_std = np.empty(0 if self.log_std is None else len(self.log_std.weights), f32)
        for j in range(len(log_std)):
            log_std[j] = self.log_std.weights[j] + f32(self.first_log_std)  # type: ignore[union-attr]
        return distribution_of(outputs, self.starts, log_std, masks)

    @method
    def draw_rows(self, obs: Matrix, masks: Masks, noise: Noise, deterministic: bool) -> Matrix:
        return draw(self.distribution_at(self.actor.predict_rows(obs), masks), noise, deterministic)

    @method
    def draw_and_evaluate_rows(
        self, obs: Matrix, masks: Masks, noise: Noise
    ) -> tuple[Matrix, Vector, Vector]:
        outputs = self.actor.predict_rows(obs)
        distribution = self.distribution_at(outputs, masks)
        actions = draw(distribution, noise, False)
        values = outputs if self.critic is None else self.critic.predict_rows(obs)
        return actions, log_prob_of(distribution, actions), _last_column(values)

    @method
    def values_of_rows(self, obs: Matrix) -> Vector:
        return _last_column(
            self.actor.predict_rows(obs) if self.critic is None else self.critic.predict_rows(obs)
        )

    @method
    def values_of(self, normalised_obs: Matrix) -> Vector:
        """Of rows that end with any mask."""
        return self.values_of_rows(split(normalised_obs, self.flags)[0])

    @method
    def clipped(self, actions: Matrix) -> Matrix:
        """In place, to the environment's bounds."""
        for j in range(len(self.low)):
            for i in range(len(actions)):
                actions[i, j] = min(max(actions[i, j], self.low[j]), self.high[j])
        return actions

    @method
    def choose(self, obs: Matrix, noise: Noise, deterministic: bool) -> Matrix:
        inputs, masks = split(normalised(self.obs_normaliser, obs), self.flags)
        return self.clipped(self.draw_rows(inputs, masks, noise, deterministic))

    # The definition's own methods, for observations of any layout.

    def draw(self, obs: Array, noise: Noise, deterministic: bool = False) -> Array:
        return self._as_played(self.draw_rows(*self._rows(obs), noise, bool(deterministic)))

    def draw_and_evaluate(self, obs: Array, noise: Noise) -> tuple[Array, Array, Array]:
        actions, log_probs, values = self.draw_and_evaluate_rows(*self._rows(obs), noise)
        return self._as_played(actions), log_probs, values

    def state_values(self, obs: Array) -> Array:
        return self.values_of_rows(self.actor.rows(obs))

    def steps_of(self, batch: Experience) -> Steps:
        obs, masks = self._rows(batch.obs)
        log_prob, advantage, returns = (np.array(column, f32) for column in batch[2:5])
        return Steps(obs, as_rows(batch.action), log_prob, advantage, returns, masks)

    def make_room(self, rows: int) -> None:
        for net in filter(None, [self.actor, self.critic]):
            net.make_room(rows)

    def _rows(self, obs: Array) -> tuple[Matrix, Masks]:
        return self.actor.rows(obs), masks_of(obs, self.setup.layout)

    def _as_played(self, rows: Matrix) -> Array:
        return rows[:, 0].astype(np.int64) if self.setup.discrete else rows
