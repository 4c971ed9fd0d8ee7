"""The loop of a run that plays no episodes. A step only advances the clock, and the agent then learns."""

from collections.abc import Callable

import numpy as np

from rlrun.envs.base import Envs
from rlrun.envs.statistics import EpisodeStatistics
from rlrun.training.loop import Loop, Played
from rlrun.training.solved import SolvedCriterion
from rlrun.training.stop import StopRequest


class OfflineLoop(Loop):
    def _build(self, level: int) -> None:
        self.level, self.envs = level, Envs()
        self.envs.count, self.envs.spaces = 1, self.config.spaces
        described = self.config.env.build(1, "check")
        self.envs.evaluator = described.evaluator
        described.close()
        self.solved = SolvedCriterion(type(self.config.env.solved)(), self.envs.evaluator)

    def begin_episodes(self) -> None:
        self.statistics, self.obs = EpisodeStatistics(1), np.zeros(0, np.float32)
        self._compile()

    def _compile(self) -> None:
        self.kernels = self.compiled = self.quiet = None

    def _step(self, until: int, stop: StopRequest, now: Callable[[], float]) -> Played:
        began = now()
        for _ in range(min(until - self.clock.steps, 1 if self.setup.layout.has_images else 8)):
            self.clock.steps += 1
            self.agent.run_pending_updates()
        return 0.0, now() - began, []
