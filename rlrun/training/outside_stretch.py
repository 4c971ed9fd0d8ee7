"""Runs the uneventful steps of outside environments, with one kernel call between a step and the next.

A step in which an episode ends, or in which anything looks wrong, is handed back to the loop half done. The
kernels are those that the loop calls, so it makes no difference to the results which of them takes a step.
"""

import time
from collections.abc import Callable

import numpy as np

from rlrun.agents.deep import StepKernels
from rlrun.agents.normalisers import Outcome
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array, copy_into
from rlrun.compiler.structs import Doubles, Flags, Indices, Matrix, Struct, method
from rlrun.envs.base import Envs
from rlrun.envs.gym.sync import SyncEnvs
from rlrun.envs.statistics import EpisodeStatistics, add_rewards
from rlrun.training.stop import StopRequest
from rlrun.training.stretch import LONGEST

GO_ON, DONE, EVENTFUL = range(3)


class QuietSteps(Struct):
    clock: Clock
    act: Callable[[Matrix], Matrix]
    learn: Callable[[Matrix, Matrix, Outcome], None]
    now: Callable[[], float]
    obs: Matrix
    actions: Matrix
    next_obs: Matrix
    reward: Doubles
    everyone: Flags
    no_one: Flags
    returns: Doubles  # these two are the statistics'
    lengths: Indices
    steps_taken: Indices  # these two are the environments'
    limit: int
    until: int  # the step and the time at which to stop
    deadline: float
    acting: float  # seconds
    learning: float

    def __init__(self, kernels: StepKernels, envs: SyncEnvs, statistics: EpisodeStatistics) -> None:
        self.kernels, self.envs, count, setup = kernels, envs, envs.count, kernels.agent.setup
        self.clock, self.act, self.learn = kernels.agent.clock, kernels.act_on_rows, kernels.observe_rows
        self.obs, self.next_obs = np.zeros((2, count, setup.layout.row_width), np.float32)
        self.actions = np.zeros((count, *(setup.action_shape or (1,))), np.float32)
        self.reward, self.now = np.zeros(count), time.perf_counter
        self.everyone, self.no_one = np.ones(count, np.bool_), np.zeros(count, np.bool_)
        self.returns, self.lengths = statistics.returns, statistics.lengths
        self.steps_taken, self.limit = envs.lengths, envs.limit

    def run(self, obs: Array, until: int, stop: StopRequest) -> tuple[Array, Array | None]:
        """Trains from `obs`. Returns the latest observations, and the actions of any step that is half done.

        The environments have taken those actions, and their `outcome` is still to be asked for.
        """
        kernels, envs, next_obs = self.kernels, self.envs, self.next_obs.reshape(obs.shape)
        self.until, self.deadline, self.learning = until, self.now() + LONGEST, 0.0
        self.obs, advance, status = kernels.rows(obs), self.advance, GO_ON
        kernels.check_tapes(inside_too=False)
        began, self.actions[:] = self.now(), self.act(self.obs)
        self.acting = self.now() - began
        while status == GO_ON:
            is_quiet = envs.step_quietly(actions := kernels.as_actions(self.actions), next_obs, self.reward)
            if kernels.watched:
                kernels.check_tapes(inside_too=False)
            status = advance(stop.signal > 0) if is_quiet else EVENTFUL
        return self.obs.reshape(obs.shape), actions if status == EVENTFUL else None

    @method
    def advance(self, is_last: bool) -> int:
        """Learns from the step that was just taken, and chooses the next actions."""
        for i in range(len(self.obs)):
            is_sound = np.isfinite(self.reward[i]) and self.steps_taken[i] + 1 < self.limit
            for j in range(self.obs.shape[1]):
                is_sound &= np.isfinite(self.next_obs[i, j])
            if not is_sound:
                return EVENTFUL
        for i in range(len(self.obs)):
            self.steps_taken[i] += 1
        no_one = self.no_one
        self.clock.steps += add_rewards(self.returns, self.lengths, self.reward, self.everyone, no_one)[0]
        began = self.now()
        self.learn(
            self.obs, self.actions, Outcome(self.next_obs, self.reward, no_one, no_one, no_one, self.everyone)
        )
        copy_into(self.obs, self.next_obs)
        ended = self.now()
        self.learning += ended - began
        if is_last or self.clock.steps >= self.until or ended >= self.deadline:
            return DONE
        copy_into(self.actions, self.act(self.obs))
        self.acting += self.now() - ended
        return GO_ON


def quiet_steps(kernels: StepKernels | None, envs: Envs, statistics: EpisodeStatistics) -> QuietSteps | None:
    """The quick way through uneventful steps, or None unless the agent and the environments allow it."""
    if kernels and type(envs) is SyncEnvs and envs.has_plain_steps:
        return QuietSteps(kernels, envs, statistics)
    return None
