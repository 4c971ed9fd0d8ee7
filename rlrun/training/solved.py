"""Notices when a task is first solved, by the environment's `solved` settings."""

from collections import deque

from rlrun.agents.base import Policy
from rlrun.agents.schedules import Clock
from rlrun.envs.base import Solved
from rlrun.state import Stateful
from rlrun.training.exact import Yardstick
from rlrun.training.tally import Episode

ROUNDING = 1e-9


class Referee(Stateful):
    scratch = ("yardstick",)

    def __init__(self, settings: Solved, yardstick: Yardstick | None) -> None:
        self.settings, self.yardstick = settings, yardstick
        self.recent: deque[float] = deque(maxlen=settings.episodes)
        self.solved_at: dict[str, int] | None = None

    @property
    def judges(self) -> bool:
        return self.yardstick is not None if self.settings.by == "policy" else self.settings.goal is not None

    def watch(self, episodes: list[Episode], policy: Policy, clock: Clock) -> None:
        """Takes in the episodes that one step has ended, which `clock` has counted already."""
        settings, recent = self.settings, self.recent
        if self.solved_at or not self.judges:
            return
        for number, episode in enumerate(episodes, clock.episodes - len(episodes) + 1):
            if self.yardstick and settings.by == "policy":
                recent.append(settings.gap - self.yardstick.shortfall(policy))
            else:
                recent.append(episode.earned - (settings.goal or 0.0))
            margin = sum(recent) / len(recent) if settings.by == "mean" else min(recent)
            if len(recent) == settings.episodes and margin >= -ROUNDING:
                self.solved_at = {"step": clock.steps, "episode": number}
                return
