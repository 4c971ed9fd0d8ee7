"""The loop that trains every agent on every environment."""

import copy
from collections import deque
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from rlrun.agents.base import Agent, Policy
from rlrun.agents.deep_policy import DeepPolicy
from rlrun.agents.schedules import Clock
from rlrun.agents.selfplay import Pool, SelfPlay
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import derive_seeds
from rlrun.envs.base import StateLost, Step
from rlrun.envs.statistics import EpisodeStatistics
from rlrun.errors import RunError
from rlrun.state import Stateful, require_names
from rlrun.training.building.check import Config
from rlrun.training.building.engines import require_tapes
from rlrun.training.global_random import GlobalRandom
from rlrun.training.opponents import build_envs
from rlrun.training.outside_stretch import QuietSteps, quiet_steps
from rlrun.training.solved import SolvedCriterion
from rlrun.training.stop import StopRequest
from rlrun.training.stopwatch import Stopwatch
from rlrun.training.stretch import Episodes, compiled_training
from rlrun.training.trajectories import Recorder

NEVER = 2**62  # a step
Played = tuple[float, float, Episodes]  # the seconds of acting and of learning, and the episodes that ended


class Loop(Stateful):
    """The training loop's state: an agent, and the batch of environments that it acts in."""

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
        self.agent, self.setup = config.new_agent(self.clock), config.setup
        self.overlap = config.run.agent.get("overlap") is True
        # The episodes that have not been logged yet, each with the step at which it ended.
        self.unlogged: list[tuple[int, float, int, bool, dict[str, float]]] = []
        self.recent_returns: deque[float] = deque(maxlen=config.run.checkpoint.window)
        self.recorder = Recorder(config.spaces, config.env) if config.run.tracking.trajectories else None
        self.selfplay: SelfPlay | None = None  # saved with the environments, where it plays the other seats
        if config.setup.seats > 1 and config.plays:
            pool = Pool(config.run.selfplay.pool_size, self.spare_policy)
            self.selfplay = SelfPlay(self.agent.policy, pool, config.setup.seats, config.run.selfplay)
        self.require_saveable()
        require_tapes(self.agent)
        self._build(0)

    def require_saveable(self) -> None:
        """Raises if a user's agent holds state that a checkpoint would lose."""
        if self.config.has_own_agent:
            self.agent.state_dict()

    def spare_policy(self) -> Policy:
        """A new policy, separate from the agent's. Building it does not disturb training's random streams."""
        with self.global_random.fork_rng(0, "building"):
            return self.config.new_policy()

    def _build(self, level: int) -> None:
        spec = self.config.levels[level]
        self.level, self.envs = level, build_envs(self.config, spec, spec.num_envs, "train", self.selfplay)
        self.solved = SolvedCriterion(spec.solved, self.envs.evaluator)

    @property
    def next_change(self) -> int:
        """The step at which the next entry of `train.changes` applies."""
        return min((step for step, _ in self.config.phases if step > self.clock.steps), default=NEVER)

    def take_changes(self) -> None:
        """Applies `train.changes`, by moving the agent's state to a new agent with the current settings."""
        if (setup := self.config.setup_at(self.clock.steps)) is self.setup:
            return
        state = self.agent.state_dict()
        with self.global_random.fork_rng(0, "building"):
            self.agent, self.setup = self.config.new_agent(self.clock), setup
        self.require_saveable()
        self.agent.load_state_dict(state)
        if self.selfplay:
            self.selfplay.latest = self.agent.policy
        self._compile()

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
            self.agent.seeds_to_begin_from()
            or derive_seeds(self.config.run.seed, f"episodes from {self.clock.steps}", self.envs.count)
        )
        if self.recorder:
            self.recorder.begin(np.ones(self.envs.count, np.bool_))
        self._compile()

    def _compile(self) -> None:
        self.kernels = self.agent.step_kernels()
        kernels = None if self.recorder else self.kernels  # it must see every step
        self.compiled = compiled_training(kernels, self.envs, self.statistics)
        self.quiet = quiet_steps(kernels, self.envs, self.statistics)
        if type(self.agent).restart_episodes is Agent.restart_episodes:
            self.envs.expect_restarts()

    def run(self, until: int, seconds: float, stop: StopRequest, watch: Stopwatch) -> None:
        """Plays and learns until step `until`, until `seconds` have passed, or until asked to stop."""
        began, acting, learning, over = watch.now(), 0.0, 0.0, False
        if self.kernels:  # a callback may have changed what a user's loss or network reads
            self.kernels.check_tapes()
            for policy in self.selfplay.pool.policies if self.selfplay else ():
                cast(DeepPolicy, policy).check_tapes()
        play = self._stretch if self.compiled else self._quiet_steps if self.quiet else self._step
        while self.clock.steps < until and not (over or stop.signal) and watch.now() < began + seconds:
            acted, learned, episodes = play(until, stop, watch.now)
            acting, learning = acting + acted, learning + learned
            if episodes:
                self._note(episodes)
                over = self.ended_early or self.level_solved
        watch.seconds["acting"] += acting
        watch.seconds["learning"] += learning
        watch.seconds["environment"] += watch.now() - began - acting - learning

    def _step(self, until: int, stop: StopRequest, now: Callable[[], float]) -> Played:
        """Takes one step."""
        agent, envs, began = self.agent, self.envs, now()
        actions = np.asarray((self.kernels or agent).act(self.obs))
        acting, learning = now() - began, 0.0
        if actions.shape[:1] != (envs.count,):
            raise RunError(f"the agent gave actions of shape {actions.shape} for {envs.count} environments")
        if self.overlap:
            envs.send(actions, agent.active_envs)
            began = now()
            agent.run_pending_updates()
            learning = now() - began
        step = envs.step(actions, agent.active_envs)
        if self.config.has_own_agent and not self.kernels:  # built-in agents do not read step metrics
            step = step._replace(metrics=envs.step_metrics())
        learned, episodes = self._take_in(actions, step, now)
        return acting, learning + learned, episodes

    def _take_in(self, actions: Array, step: Step, now: Callable[[], float]) -> tuple[float, Episodes]:
        """Counts a step and learns from it. Returns the seconds of learning, and the episodes that ended."""
        agent, clock, obs = self.agent, self.clock, self.obs
        steps, episodes = self.statistics.add(step, self.envs)
        clock.steps += steps
        began = now()
        if episodes:
            clock.episodes += len(episodes)
        (self.kernels or agent).observe(obs, actions, step)
        learning = now() - began
        if self.recorder:
            self.recorder.add(obs, actions, step)
        self.obs = step.obs
        if episodes:
            agent.restart_episodes(self, step)
        return learning, [(clock.steps, episode) for episode in episodes]

    def _quiet_steps(self, until: int, stop: StopRequest, now: Callable[[], float]) -> Played:
        """Takes steps in outside environments, until one of them is eventful."""
        quiet = cast(QuietSteps, self.quiet)
        self.obs, actions = quiet.run(self.obs, until, stop)
        if actions is None:
            return quiet.acting, quiet.learning, []
        step = quiet.envs.outcome(self.agent.active_envs, quiet.reward.copy())
        learned, episodes = self._take_in(actions, step, now)
        return quiet.acting, quiet.learning + learned, episodes

    def _stretch(self, until: int, stop: StopRequest, now: Callable[[], float]) -> Played:
        """Takes many steps in one compiled call."""
        assert self.compiled
        train, solved = self.config.run.train, self.solved
        judging = (
            solved.applies and not solved.at and (train.stop_when_solved or solved.settings.by == "policy")
        )
        obs = self.setup.layout.rows(self.obs)
        acting, learning = self.compiled.run(obs, until, judging or train.episodes is not None)
        return acting, learning, self.compiled.play.take_episodes()

    def restart(self, step: Step) -> None:
        self.obs = self.envs.restart(step)
        if self.recorder:
            self.recorder.begin(step.ended)

    def _note(self, episodes: Episodes) -> None:
        for step, episode in episodes:
            self.unlogged.append((step, *episode[1:]))
            self.recent_returns.append(episode.episode_return)
        self.solved.watch(episodes, self.agent.policy, self.clock)

    def policy_state(self) -> dict[str, Any]:
        return copy.deepcopy(self.agent.policy.state_dict())

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"envs": self.envs.state_dict()}

    def resume(self, state: dict[str, Any]) -> bool:
        """Restores a saved state, and returns whether the environments were restored too.

        If they were not, they begin new episodes.
        """
        state, exact = dict(state), True
        require_names([*self.stored, "envs"], state)
        if state["level"] != self.level:
            self.close()
            self._build(state["level"])
        self.begin_episodes()
        try:
            # The environments are restored first, since they may draw from the global generators.
            self.envs.load_state_dict(state.pop("envs"))
        except StateLost:
            exact = False
        self.load_state_dict(state)
        if not exact:
            self.agent.abandon_episodes()
            self.begin_episodes()
        return exact
