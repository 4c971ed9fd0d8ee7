"""An agent's `act` and `observe` as two kernels, for observations that are rows of float32.

They only call the kernels of the agent's components, in the same order as the agent's methods. A step then
takes two calls from Python, and on a compiled game a whole stretch of steps takes one.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numba import types

from rlrun.agents.bounded import BoundedExploration
from rlrun.agents.deep import DeepAgent, StepKernels
from rlrun.agents.explore.strategy import action_rows, epsilon_greedy
from rlrun.agents.normalisers import Normalisers, Outcome
from rlrun.agents.off_policy import ExperienceReplay
from rlrun.agents.on_policy import Rollouts
from rlrun.agents.return_range import ReturnRange
from rlrun.agents.schedules import Clock, Curve, value_of
from rlrun.compiler.jit import Array, copy_into, kernel
from rlrun.compiler.program import Program
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Matrix, Struct, Vector, method
from rlrun.networks.normaliser import Normaliser, standardised_rows
from rlrun.networks.recorded import Predictor
from rlrun.replay.uniform import Replay, add_steps

NO_EPSILON = Curve("constant", 0.0, 0.0, 1.0, "steps", None)


class _ReplaySteps(Struct):
    normalisers: Normalisers
    return_range: ReturnRange | None
    buffer: Replay
    run_pending_updates: Callable[[], None]
    frames: Array  # this array and the next three are the buffer's
    actions: Array
    rewards: Array
    ages: Array

    def __init__(self, replay: ExperienceReplay, return_range: ReturnRange | None = None) -> None:
        self.normalisers, self.return_range, self.buffer = replay.normalisers, return_range, replay.buffer
        frames, self.actions, self.rewards, _, self.ages = replay.buffer.rings
        self.frames = frames.view(np.float32)  # records are stored as bytes
        self.run_pending_updates = replay.updates_due

    @method
    def observe(self, obs: Matrix, actions: Matrix, step: Outcome) -> None:
        reward, buffer = self.normalisers.update_on_rows(obs, step), self.buffer
        rings = self.frames, self.actions, self.rewards, buffer.kinds, self.ages
        outcome = step.obs, reward.reshape(len(obs), 1), step.terminated, step.truncated, step.valid
        add_steps(rings, buffer.heads, buffer.stack, obs, actions, outcome)
        buffer.added()
        if self.return_range is not None:
            self.return_range.update(reward, step.truncated, step.ended, step.valid)
        self.run_pending_updates()


class _EpsilonGreedy(Struct):
    normaliser: Normaliser | None
    values: Predictor
    resample_noise: Program | None
    epsilon: Curve
    clock: Clock
    noise: Noise

    @method
    def act(self, obs: Matrix) -> Matrix:
        if self.resample_noise is not None:
            self.resample_noise.run(1)
        q = self.values.of_rows(standardised_rows(self.normaliser, obs), obs)
        return action_rows(epsilon_greedy(q, self.noise, value_of(self.epsilon, self.clock)))


def of_dqn(agent: Any) -> StepKernels:
    actor = _EpsilonGreedy(
        normaliser=agent.policy.obs_normaliser,
        values=agent.policy.predictor("allowed_q_values"),
        resample_noise=agent._resampling,
        epsilon=agent.setup.schedule.epsilon if agent.exploration.uses_epsilon else NO_EPSILON,
        clock=agent.clock,
        noise=agent.noise,
    )
    return StepKernels(agent, actor.act, _ReplaySteps(agent.replay, agent.return_range).observe)


class _BoundedSteps(Struct):
    normaliser: Normaliser | None
    predictor: Predictor
    exploration: BoundedExploration
    learn: Callable[[Matrix, Matrix, Outcome], None]

    @method
    def act(self, obs: Matrix) -> Matrix:
        explorer = self.exploration
        if explorer.clock.steps < explorer.warmup_steps:
            return explorer.at_random()
        return explorer.around(
            self.predictor.with_noise(standardised_rows(self.normaliser, obs), explorer.noise)
        )

    @method
    def observe(self, obs: Matrix, actions: Matrix, step: Outcome) -> None:
        self.learn(obs, self.exploration.played(actions, step.ended, step.valid), step)


def of_bounded(agent: Any) -> StepKernels:
    steps = _BoundedSteps(
        normaliser=agent.policy.obs_normaliser,
        predictor=agent.policy.predictor(agent.exploration.prediction),
        exploration=agent.exploration,
        learn=_ReplaySteps(agent.replay).observe,
    )
    return StepKernels(agent, steps.act, steps.observe)


@kernel
def _row_maxima(values: Matrix) -> Vector:
    maxima = np.full(len(values), -np.inf, np.float32)
    for i in range(len(values)):
        for j in range(values.shape[1]):
            maxima[i] = max(maxima[i], values[i, j])
    return maxima


class _RolloutSteps(Struct):
    """The step kernels of an agent with rollouts.

    If there is an `epsilon`, as for PQN, `predictor` gives Q-values. Otherwise it is `drawn_and_valued`.
    """

    normalisers: Normalisers
    rollouts: Rollouts
    predictor: Predictor
    values: Predictor
    epsilon: Curve | None
    noise: Noise
    low: Vector  # the bounds of an action's numbers
    high: Vector
    obs: Annotated[Array, types.float32[:, :, ::1]]  # these two are the buffer's, by time and environment
    actions: Array
    learn: Callable[[], None]

    @method
    def act(self, obs: Matrix) -> Matrix:
        obs, buffer = standardised_rows(self.normalisers.obs, obs), self.rollouts.buffer
        t, outputs = buffer.used, self.predictor.with_noise(obs, self.noise)
        copy_into(self.obs[t], obs)
        if self.epsilon is not None:
            actions = action_rows(
                epsilon_greedy(outputs, self.noise, value_of(self.epsilon, self.rollouts.clock))
            )
            copy_into(buffer.values[t], _row_maxima(outputs))
        else:
            actions = np.empty((len(obs), self.actions.shape[2]), np.float32)
            for i in range(len(obs)):
                buffer.log_probs[t, i], buffer.values[t, i] = outputs[i, -2], outputs[i, -1]
                for j in range(actions.shape[1]):
                    actions[i, j] = outputs[i, j]
        copy_into(self.actions[t], actions)
        for j in range(len(self.low)):
            for i in range(len(obs)):
                actions[i, j] = min(max(actions[i, j], self.low[j]), self.high[j])
        return actions

    @method
    def observe(self, obs: Matrix, actions: Matrix, step: Outcome) -> None:
        reward = self.normalisers.update_on_rows(obs, step)
        cut_short = self.rollouts.end_step(reward, step.terminated, step.truncated, step.valid)
        last_obs = np.empty((len(cut_short), obs.shape[1]), np.float32)
        for row, env in enumerate(cut_short):
            copy_into(last_obs[row], step.obs[env])
        values = self.values.of_rows(standardised_rows(self.normalisers.obs, last_obs), last_obs)
        if self.rollouts.bootstrap(cut_short, values.reshape(len(values))):
            self.learn()


def of_rollouts(
    agent: DeepAgent, rollouts: Rollouts, learn: Callable[[], None], by_value: bool = False
) -> StepKernels:
    setup, policy, buffer = agent.setup, agent.policy, rollouts.buffer
    low, high = (np.array(bound, np.float32) for bound in (([], []) if setup.discrete else setup.bounds))
    obs, actions = (each.reshape(*buffer.valid.shape, -1) for each in (buffer.obs, buffer.actions))
    steps = _RolloutSteps(
        normalisers=agent.normalisers,
        rollouts=rollouts,
        predictor=policy.predictor("allowed_q_values" if by_value else "drawn_and_valued"),
        values=policy.predictor("state_value"),
        epsilon=setup.schedule.epsilon if by_value else None,
        noise=agent.noise,
        low=low,
        high=high,
        obs=obs.view(np.float32),
        actions=actions,
        learn=learn,
    )
    return StepKernels(agent, steps.act, steps.observe)
