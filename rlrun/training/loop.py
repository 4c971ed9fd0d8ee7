"""The loop that trains every agent on every environment."""

import copy
from collections import deque
from typing import Any

import numpy as np

from rlrun.agents.schedules import Clock
from rlrun.config.check import Config
from rlrun.envs.base import StateLost, Step
from rlrun.envs.statistics import Episode, EpisodeStatistics
from rlrun.errors import RunError
from rlrun.state import Stateful, require_names
from rlrun.streams import derive_seeds
from rlrun.training.opponents import build_envs
from rlrun.training.process import GlobalRandom, StopRequest
from rlrun.training.solved import SolvedCriterion
from rlrun.training.stopwatch import Stopwatch
from rlrun.training.trajectories import Recorder


class Loop(Stateful):
    """An agent at play in a batch of environments."""

    stored = {
        "global_random": "global_random",
        "clock": "clock",
        "agent": "agent",
        "unlogged": "unlogged",
        "recent_returns": "recent_returns",
        "recorder": "recorder",
        "level": "level",
        "solved": "solved",
        "statistics": "statistics",
        "obs": "obs",
    }
    varying = ("unlogged", "recent_returns")

    def __init__(self, config: Config) -> None:
        self.config = config
        self.global_random = GlobalRandom()
        self.global_random.seed(config.run.seed, "training")
        self.clock = Clock(config.run.train.steps)
        self.agent = config.new_agent(self.clock)
        # Episodes, each with the step that it ended at.
        self.unlogged: list[tuple[int, float, int, bool, dict[str, float]]] = []
        self.recent_returns: deque[float] = deque(maxlen=config.run.checkpoint.window)
        self.recorder = Recorder(config.setup) if config.run.tracking.trajectories else None
        self._build(0)

    def _build(self, level: int) -> None:
        spec = self.config.levels[level]
        self.level, self.envs = level, build_envs(self.config, spec, spec.num_envs, "train")
        self.solved = SolvedCriterion(spec.solved, self.envs.evaluator)

    def next_level(self) -> None:
        self.close()
        self._build(self.level + 1)
        self.recent_returns.clear()
        self.agent.abandon_episodes()
        self.begin_episodes()

    def close(self) -> None:
        self.envs.close()

    @property
    def on_last_level(self) -> bool:
        return self.level == len(self.config.levels) - 1

    @property
    def level_solved(self) -> bool:
        return self.config.run.train.stop_when_solved and bool(self.solved.at)

    @property
    def ended_early(self) -> bool:
        episodes = self.config.run.train.episodes
        return (self.level_solved and self.on_last_level) or (
            episodes is not None and self.clock.episodes >= episodes
        )

    def begin_episodes(self) -> None:
        self.statistics = EpisodeStatistics(self.envs.count)
        self.obs = self.envs.reset(
            derive_seeds(self.config.run.seed, f"episodes from {self.clock.steps}", self.envs.count)
        )
        if self.recorder:
            self.recorder.begin(np.ones(self.envs.count, np.bool_))

    def run(self, until: int, seconds: float, stop: StopRequest, watch: Stopwatch) -> None:
        """Plays and learns until step `until`, until `seconds` have passed, or until asked to stop."""
        agent, envs, clock, now = self.agent, self.envs, self.clock, watch.now
        acting, learning, over = 0.0, 0.0, False
        began = time = now()
        while clock.steps < until and not (over or stop.signal) and time < began + seconds:
            actions = np.asarray(agent.act(self.obs))
            acting += now() - time
            if actions.shape[:1] != (envs.count,):
                raise RunError(
                    f"the agent gave actions of shape {actions.shape} for {envs.count} environments"
                )
            step = envs.step(actions, agent.active_envs)
            steps, episodes = self.statistics.add(step, envs)
            clock.steps += steps
            clock.episodes += len(episodes)
            learning -= now()
            agent.observe(self.obs, actions, step)
            learning += (time := now())
            if self.recorder:
                self.recorder.add(self.obs, actions, step)
            self.obs = step.obs
            if episodes:
                self._end_episodes(episodes, step)
                over, time = self.ended_early or self.level_solved, now()
        watch.seconds["acting"] += acting
        watch.seconds["learning"] += learning
        watch.seconds["environment"] += now() - began - acting - learning

    def restart(self, step: Step) -> None:
        self.obs = self.envs.restart(step)
        if self.recorder:
            self.recorder.begin(step.ended)

    def _end_episodes(self, episodes: list[Episode], step: Step) -> None:
        self.agent.restart_episodes(self, step)
        for episode in episodes:
            self.unlogged.append((self.clock.steps, *episode[1:]))
            self.recent_returns.append(episode.episode_return)
        self.solved.watch(episodes, self.agent.policy, self.clock)

    def policy_state(self) -> dict[str, Any]:
        return copy.deepcopy(self.agent.policy.state_dict())

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"envs": self.envs.state_dict()}

    def resume(self, state: dict[str, Any]) -> bool:
        """Returns whether the environments came back as they were. If not, they begin new episodes."""
        state, exact = dict(state), True
        require_names([*self.stored, "envs"], state)
        if state["level"] != self.level:
            self.close()
            self._build(state["level"])
        self.begin_episodes()
        try:
            # These go first, since they may draw from the global generators.
            self.envs.load_state_dict(state.pop("envs"))
        except StateLost:
            exact = False
        self.load_state_dict(state)
        if not exact:
            self.agent.abandon_episodes()
            self.begin_episodes()
        return exact
