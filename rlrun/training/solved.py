"""Notices when a task is first solved, by the environment's `solved` settings."""

from collections import deque

from rlrun.agents.base import Policy
from rlrun.agents.schedules import Clock
from rlrun.envs.base import ExactEvaluator
from rlrun.envs.spec import Solved
from rlrun.envs.statistics import Episode
from rlrun.state import Stateful
from rlrun.training.evaluation import greedy

ROUNDING = 1e-9


class SolvedCriterion(Stateful):
    stored, varying = {"recent": "recent", "solved_at": "at"}, ("recent", "solved_at")

    def __init__(self, settings: Solved, evaluator: ExactEvaluator) -> None:
        self.settings, self.evaluator = settings, evaluator
        self.recent: deque[float] = deque(maxlen=settings.episodes)
        self.at: dict[str, int] | None = None

    @property
    def applies(self) -> bool:
        return (
            self.evaluator.observations if self.settings.by == "policy" else self.settings.goal
        ) is not None

    def watch(self, episodes: list[tuple[int, Episode]], policy: Policy, clock: Clock) -> None:
        """Checks the latest episodes, each given with the step at which it ended.

        `clock` already counts them.
        """
        settings, recent = self.settings, self.recent
        if self.at or not self.applies:
            return
        for number, (step, episode) in enumerate(episodes, clock.episodes - len(episodes) + 1):
            if settings.by == "policy":
                recent.append(settings.gap - self.evaluator.regret(greedy(policy)))
            else:
                recent.append(episode.episode_return - (settings.goal or 0.0))
            margin = sum(recent) / len(recent) if settings.by == "mean" else min(recent)
            if len(recent) == settings.episodes and margin >= -ROUNDING:
                self.at = {"step": step, "episode": number}
                return
