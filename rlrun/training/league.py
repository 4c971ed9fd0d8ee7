"""Matches against the pool of past selves, which rate each new snapshot and choose the best checkpoint."""

import math

import numpy as np

from rlrun.agents.base import Policy
from rlrun.agents.selfplay import PolicyOpponents, Pool
from rlrun.envs.statistics import Episode, mean_metrics
from rlrun.training.building.check import Config
from rlrun.training.evaluation import Match, play_episodes
from rlrun.training.stop import StopRequest


class League:
    def __init__(self, config: Config, pool: Pool, stop: StopRequest) -> None:
        self.config, self.settings, self.pool, self.stop = config, config.run.selfplay, pool, stop

    def rating(self, policy: Policy) -> dict[str, float]:
        """The policy's Elo rating against the pool, and the outcomes of its games.

        The policy plays just as the pool does, including random moves. If it had any advantage, each snapshot
        would be rated above the last even when nothing had been learned.
        """
        episodes = self._play(policy, f"rating {self.pool.added}", False, self.settings.random_moves)
        metrics = mean_metrics([episode.metrics for episode in episodes])
        return metrics | {"elo": self.pool.elo_of(metrics["points"], len(episodes))}

    def challenge(self, policy: Policy, best: Policy | None) -> tuple[bool, float]:
        """Whether the policy replaces the best so far, and its mean return against the pool.

        Every checkpoint soon beats random play, but the pool grows stronger with the run. So the best policy
        plays the pool again, in the same games. The newer policy has learned more, so it wins unless it is
        clearly behind.
        """
        returns = self._returns(policy)
        lead = returns - (returns if best is None else self._returns(best))
        return bool(lead.mean() >= -lead.std() / math.sqrt(len(lead))), float(returns.mean())

    def _returns(self, policy: Policy) -> np.ndarray:
        episodes = self._play(policy, "challenge", self.config.run.eval.deterministic, 0.0)
        return np.array([episode.episode_return for episode in episodes])

    def _play(self, policy: Policy, name: str, deterministic: bool, random_moves: float) -> list[Episode]:
        opponents = PolicyOpponents(
            self.pool.policies, self.config.setup.seats, False, self.settings.random_moves
        )
        match = Match(name, self.settings.games, deterministic, random_moves, opponents)
        return play_episodes(policy, self.config, match, self.stop)[0]
