"""The part of an agent's replay that takes in relabelled episodes, for an environment with goals."""

import warnings
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.envs.base import Step
from rlrun.envs.hindsight import Relabelled
from rlrun.replay.hindsight import Goals
from rlrun.replay.uniform import TERMINAL_STEP
from rlrun.state import Stateful

# Relabelling stops once this many episodes, and this share of all, have contradicted the environment's
# methods. Fewer are only left as they are, since rounding can tip a reward over its threshold.
MOST_MISMATCHES, MISMATCHED_SHARE = 3, 0.01


class Hindsight(Stateful):
    stored = {"goals": "goals", "episodes": "episodes", "mismatches": "mismatches", "is_on": "is_on"}
    stored |= {"least_success": "least_success", "most_otherwise": "most_otherwise"}

    def __init__(self, agent: Any, goals: Goals) -> None:
        self.agent, self.goals, self.buffer = agent, goals, goals.buffer
        self.normalisers = agent.normalisers.for_one_episode()
        self.episodes, self.mismatches, self.is_on = 0, 0, True
        self.least_success, self.most_otherwise = np.inf, -np.inf  # see `_learn_endings`

    def add(self, obs: Array, actions: Array, step: Step) -> None:
        """Stores a step in the replay, with the other goals of any episode that it ends."""
        buffer, envs = self.buffer, np.flatnonzero(step.valid)
        positions = buffer.heads % buffer.kinds.shape[1]
        # For another goal the task may not have ended, so the last observation is kept as at a time limit.
        buffer.add(obs, actions, step._replace(terminated=np.zeros_like(step.ended), truncated=step.ended))
        terminal = np.flatnonzero(step.valid & step.terminated)
        buffer.kinds[terminal, positions[terminal]] = TERMINAL_STEP
        self.goals.forget(envs, positions[envs])
        for env, episode in enumerate(() if step.relabelled is None else step.relabelled):
            if episode and self._is_trusted(episode):
                self.goals.add(env, positions[env], episode)
                self._learn_endings(episode)
                self._widen_scales(episode)

    def _is_trusted(self, episode: Relabelled) -> bool:
        self.episodes += 1
        self.mismatches += bool(episode.mismatch)
        if self.is_on and self.mismatches >= max(MOST_MISMATCHES, MISMATCHED_SHARE * self.episodes):
            self.is_on, self.goals.ahead[:] = False, 0
            warnings.warn(
                f"Hindsight replay is off from step {self.agent.clock.steps:,}, because {episode.mismatch}. "
                "To keep it on, make that method agree with `step`, wrappers included.",
                stacklevel=1,
            )
        return self.is_on and not episode.mismatch

    def _learn_endings(self, episode: Relabelled) -> None:
        """Finds the reward from which the task ends, if it ends at a success and no method says so.

        Otherwise one step would end the task for its real goal, and go on for the same goal in hindsight.
        """
        self.most_otherwise = max(self.most_otherwise, float(np.float32(episode.went_on)))
        if episode.succeeded:
            self.least_success = min(self.least_success, float(np.float32(episode.paid[-1])))
        self.goals.ends_from = self.least_success if self.least_success > self.most_otherwise else np.inf

    def _widen_scales(self, episode: Relabelled) -> None:
        """Shows relabelled returns to the agent's running statistics, since real play may earn none."""
        is_last = np.arange(len(episode.paid)) == len(episode.paid) - 1
        for goal in 0, -1:  # the nearest goals and the farthest
            rewards, terminated = episode.rewards[:, goal, 0].copy(), episode.terminated[:, goal, 0]
            self.normalisers.take_in_turn(rewards, terminated | is_last)
            if return_range := getattr(self.agent, "return_range", None):
                return_range.take_in(rewards, terminated | is_last, is_last & ~terminated)
