"""Runs a stretch of training or evaluation: many steps of compiled environments in one call.

These loops call the same kernels that Python calls step by step, so where they stop does not change results.
"""

import time
from collections.abc import Callable
from typing import Annotated

import numpy as np
from numba import types

from rlrun.agents.base import Policy
from rlrun.agents.deep import StepKernels
from rlrun.agents.deep_policy import DeepPolicy
from rlrun.agents.normalisers import Outcome
from rlrun.agents.schedules import Clock
from rlrun.compiler.jit import Array, copy_into, kernel, unlocked_kernel
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Doubles, Flags, Indices, Matrix, Struct, method
from rlrun.envs.base import Envs, Simulator, count_steps
from rlrun.envs.statistics import Episode, EpisodeStatistics, add_rewards
from rlrun.training.selfplay_stretch import selfplay_simulator

LONGEST = 0.05  # seconds in one call, since Python hears of Ctrl-C only between calls
MOST_STEPS = 20_000  # the most evaluation steps in one call
Episodes = list[tuple[int, Episode]]  # each episode with the step at which it ended


@kernel
def _flags(count: int, value: bool) -> Flags:
    flags = np.empty(count, np.bool_)
    for i in range(count):
        flags[i] = value
    return flags


class Play(Struct):
    """Steps environments, and keeps the episodes that end until Python takes them."""

    games: Simulator
    now: Callable[[], float]
    returns: Doubles  # `returns` and `lengths` describe the running episodes
    lengths: Indices
    steps: int  # as the clock counts them
    count: int  # the number of ended episodes that are waiting
    ended: Annotated[Array, types.float64[:, ::1]]  # the step, the environment, return, length and truncation
    last_states: Annotated[Array, types.uint8[:, ::1]]

    def __init__(self, envs: Envs, games: Simulator, statistics: EpisodeStatistics) -> None:
        self.envs, self.games, self.now = envs, games, time.perf_counter
        self.returns, self.lengths = statistics.returns, statistics.lengths
        self.ended = np.zeros((envs.count + 256, 5))
        self.last_states = np.zeros((len(self.ended), games.states.shape[1]), np.uint8)

    @method
    def step(self, active: Flags, actions: Indices, obs: Matrix) -> Outcome:
        """Steps the active environments, and writes their next observations into `obs`."""
        games, n = self.games, len(active)
        reward, terminated = np.zeros(n), _flags(n, False)
        truncated, ended = _flags(n, False), _flags(n, False)
        games.move(active, actions, reward, terminated)
        games.observe(active, obs)
        count_steps(games.lengths, active, terminated, truncated, games.limit, ended)
        add_rewards(self.returns, self.lengths, reward, active, ended)
        for i in range(n):
            self.steps += active[i] * games.moves[i]
            self.lengths[i] += active[i] * (games.moves[i] - 1)
        for i in range(n):
            if ended[i]:
                row = self.ended[self.count]
                row[0], row[1], row[2] = self.steps, i, self.returns[i]
                row[3], row[4] = self.lengths[i], truncated[i]
                copy_into(self.last_states[self.count], games.states[i])
                self.returns[i] = self.lengths[i] = 0
                self.count += 1
        return Outcome(obs, reward, terminated, truncated, ended, active)

    def take_episodes(self) -> Episodes:
        count, self.count = self.count, 0
        rows = zip(self.ended[:count].tolist(), self.envs.metrics_of(self.last_states[:count]), strict=True)
        return [
            (int(step), Episode(int(env), episode_return, int(length), bool(truncated), metrics))
            for (step, env, episode_return, length, truncated), metrics in rows
        ]


class Training(Struct):
    play: Play
    clock: Clock
    act: Callable[[Matrix], Matrix]
    learn: Callable[[Matrix, Matrix, Outcome], None]

    @method
    def run(self, obs: Matrix, until: int, to_first_end: bool) -> tuple[float, float]:
        """Trains from `obs`, and updates it in place. Returns the seconds of acting and of learning."""
        play, clock, n = self.play, self.clock, len(obs)
        everyone, choices, next_obs = _flags(n, True), np.empty(n, np.int64), np.empty(obs.shape, np.float32)
        acting, learning, began = 0.0, 0.0, play.now()
        time, room = began, 0 if to_first_end else len(play.ended) - n
        while clock.steps < until and time < began + LONGEST and play.count <= room:
            actions = self.act(obs)
            acting += play.now() - time

            copy_into(choices, actions)
            before, play.steps = play.count, clock.steps
            step = play.step(everyone, choices, next_obs)
            clock.steps = play.steps
            clock.episodes += play.count - before

            learning -= play.now()
            self.learn(obs, actions, step)
            time = play.now()
            learning += time

            copy_into(obs, next_obs)
            if play.count > before:
                play.games.start(step.ended)
                play.games.observe(step.ended, obs)
                time = play.now()
        return acting, learning


class Evaluation(Struct):
    """A compiled evaluation, which plays one episode in each environment."""

    play: Play
    choose: Callable[[Matrix, Noise, bool], Matrix]
    obs: Matrix
    active: Flags
    noise: Noise  # its `rows` are the active environments
    deterministic: bool

    def advance(self) -> list[Episode]:
        """Plays for a moment, and returns the episodes that ended."""
        episodes, until = [], time.perf_counter() + LONGEST
        while len(self.noise.rows) and time.perf_counter() < until:
            _play_to_an_end(self, MOST_STEPS // len(self.noise.rows) + 1)
            for _, episode in self.play.take_episodes():
                episodes.append(episode)
                self.active[episode.env] = False
            self.noise.rows = np.flatnonzero(self.active)
        return episodes


@unlocked_kernel
def _play_to_an_end(e: Evaluation, most_steps: int) -> None:
    """Plays up to `most_steps`, or until an episode ends. Finished environments cost no time."""
    play, obs, rows, choices = e.play, e.obs, e.noise.rows, np.empty(len(e.obs), np.int64)
    seen = np.empty((len(rows), obs.shape[1]), np.float32)
    for _ in range(most_steps):
        for j in range(obs.shape[1]):
            for i in range(len(rows)):
                seen[i, j] = obs[rows[i], j]
        actions = e.choose(seen, e.noise, e.deterministic)
        for i in range(len(rows)):
            choices[rows[i]] = actions[i, 0]
        play.step(e.active, choices, obs)
        if play.count:
            return


def compiled_training(
    kernels: StepKernels | None, envs: Envs, statistics: EpisodeStatistics
) -> Training | None:
    """A compiled training loop, or None unless both the agent and the environments are compiled."""
    if kernels is None or (games := envs.simulator() or selfplay_simulator(envs)) is None:
        return None
    play = Play(envs, games, statistics)
    return Training(play=play, clock=kernels.agent.clock, act=kernels.act_on_rows, learn=kernels.observe_rows)


def can_compile_evaluation(policy: Policy, envs: Envs) -> bool:
    is_kernel = envs.layout.dtype == np.float32 and envs.simulator() is not None
    return is_kernel and isinstance(policy, DeepPolicy) and policy.chooser(thread=1) is not None


def compiled_evaluation(
    policy: Policy, thread: int, envs: Envs, obs: Array, noise: Noise, deterministic: bool
) -> Evaluation:
    games, chooser = envs.simulator(), isinstance(policy, DeepPolicy) and policy.chooser(thread)
    assert games and chooser
    play, active = Play(envs, games, EpisodeStatistics(envs.count)), np.ones(envs.count, np.bool_)
    evaluation = Evaluation(play=play, choose=chooser.choose, obs=obs, active=active, noise=noise)
    evaluation.deterministic = deterministic
    _play_to_an_end(evaluation, 0)  # so that this thread does any compiling
    return evaluation
