"""The loop that trains every agent on every environment."""

import copy
import time
from collections import deque
from typing import Any

import numpy as np

from rlrun.agents.schedules import Clock
from rlrun.config.check import Config
from rlrun.envs.base import StateLost, Step
from rlrun.errors import RunError
from rlrun.state import Stateful
from rlrun.streams import derive_seeds
from rlrun.training.exact import yardstick_for
from rlrun.training.opponents import build_envs
from rlrun.training.process import GlobalRandom, StopRequest
from rlrun.training.solved import Referee
from rlrun.training.tally import Episode, Tally
from rlrun.training.trajectories import Recorder


class Loop(Stateful):
    """An agent at play in a batch of environments."""

    scratch = ("yardstick",)

    def __init__(self, config: Config) -> None:
        self.config = config
        self.global_random = GlobalRandom()
        self.global_random.seed(config.run.seed, "training")
        self.clock = Clock(config.run.train.steps)
        self.envs = build_envs(config, config.env, config.env.num_envs, "train")
        self.agent = config.agent(config.setup, self.clock)
        self.unlogged: list[
            tuple[int, float, int, bool, dict[str, float]]
        ] = []  # episodes, by the step they ended at
        self.recent_returns: deque[float] = deque(maxlen=100)
        self.yardstick = yardstick_for(self.envs)
        self.referee = Referee(config.env.solved, self.yardstick)
        self.recorder = Recorder(config.setup) if config.run.tracking.trajectories else None

    @property
    def ended_early(self) -> bool:
        train = self.config.run.train
        if train.stop_when_solved and self.referee.solved_at:
            return True
        return train.episodes is not None and self.clock.episodes >= train.episodes

    def begin_episodes(self) -> None:
        self.tally = Tally(self.envs.count)
        self.obs = self.envs.reset(
            derive_seeds(self.config.run.seed, f"episodes from {self.clock.steps}", self.envs.count)
        )
        if self.recorder:
            self.recorder.begin(np.ones(self.envs.count, np.bool_))

    def run(self, until: int, seconds: float, stop: StopRequest) -> None:
        """Plays and learns until step `until`, until `seconds` have passed, or until asked to stop."""
        agent, envs, clock, tally = self.agent, self.envs, self.clock, self.tally
        everyone, deadline = np.ones(envs.count, np.bool_), time.perf_counter() + seconds
        while clock.steps < until and not stop.signal and time.perf_counter() < deadline:
            actions = np.asarray(agent.act(self.obs))
            if actions.shape[:1] != everyone.shape:
                raise RunError(
                    f"the agent gave actions of shape {actions.shape} for {envs.count} environments"
                )
            step = envs.step(actions, everyone)
            steps, episodes = tally.add(step, envs)
            clock.steps += steps
            clock.episodes += len(episodes)
            agent.observe(self.obs, actions, step)
            if self.recorder:
                self.recorder.add(self.obs, actions, step)
            self.obs = step.obs
            if episodes:
                self._end_episodes(episodes, step)
                if self.ended_early:
                    return

    def _end_episodes(self, episodes: list[Episode], step: Step) -> None:
        self.obs = self.envs.restart(step)
        for episode in episodes:
            self.unlogged.append((self.clock.steps, *episode[1:]))
            self.recent_returns.append(episode.earned)
        self.referee.watch(episodes, self.agent.policy, self.clock)
        if self.recorder:
            self.recorder.begin(step.ended)

    def policy_state(self) -> dict[str, Any]:
        return copy.deepcopy(self.agent.policy.state_dict())

    def resume(self, state: dict[str, Any]) -> bool:
        """Returns whether the environments came back as they were. If not, they begin new episodes."""
        state, exact = dict(state), True
        try:
            self.envs.load_state_dict(
                state.pop("envs")
            )  # first, since it may draw from the global generators
        except StateLost:
            exact = False
        self.load_state_dict(state)
        if not exact:
            self.agent.abandon_episodes()
            self.begin_episodes()
        return exact
