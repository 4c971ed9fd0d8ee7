"""Runs the loop to its budget, and at intervals logs, evaluates and saves."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.agents.base import Policy
from rlrun.agents.explore.strategy import learned_tables
from rlrun.config.layers import flattened
from rlrun.diagnosis.sample import Sample
from rlrun.envs.statistics import beside, mean_metrics
from rlrun.errors import Diverged, Interrupted, Paused, RunError, UserError, failing_on_exit
from rlrun.runs.folder import RunFolder
from rlrun.scores import ESTIMATE_METRICS, SCORE_METRICS
from rlrun.state import Misfit, Stateful
from rlrun.training.building.changes import changing_values
from rlrun.training.building.check import Config
from rlrun.training.callbacks import Callbacks
from rlrun.training.evaluation import SELECTION, evaluate
from rlrun.training.examination import EarlyFindings
from rlrun.training.league import League
from rlrun.training.loop import NEVER, Loop
from rlrun.training.stopwatch import Stopwatch
from rlrun.training.supervisor import Supervisor

SECONDS_BETWEEN_GLANCES = 0.2  # between updates of the progress display
STEPS_BETWEEN_CHECKS = 100  # between checks for a new best training return
LARGE, SECONDS_BETWEEN_LARGE_SAVES = 10**7, 10  # the bytes of a replay that is saved no more often than that
EPISODE = ("step", "return", "length", "truncated", "metrics")  # the keys of an episode for callbacks


class TrainingProgress(Stateful):
    """The trainer's state that must survive a resume."""

    stored = {
        "done_at": "done_at",
        "seconds_at_log": "seconds_at_log",
        "best_return": "best_return",
        "best_steps": "best_steps",
        "best_policy": "best_policy",
    }
    varying = ("best_policy",)

    def __init__(self, periodic: Iterable[str]) -> None:
        self.done_at = dict.fromkeys(periodic, 0)  # when each piece of periodic work was last done
        self.seconds_at_log = 0.0
        self.best_return = -math.inf
        self.best_steps = -1
        self.best_policy: dict[str, Any] | None = None


class Trainer:
    def __init__(self, loop: Loop, folder: RunFolder, supervisor: Supervisor) -> None:
        self.loop, self.folder, self.supervisor = loop, folder, supervisor
        self.progress, self.stop = supervisor.progress, supervisor.stop
        self.config: Config = loop.config
        self.clock, self.watch = loop.clock, Stopwatch(self.progress)
        self._saved_at = self.watch.now()
        self._evaluated: Policy | None = None
        self.resumed, self.pause_at = False, supervisor.pause_at or NEVER
        run = self.config.run
        self.league = loop.selfplay and League(self.config, loop.selfplay.pool, self.stop)
        snapshots = {"snapshot": (run.interval(run.selfplay.snapshot_every, 10), self._snapshot)}
        self.periodic: dict[str, tuple[int, Callable[[], None]]] = {
            "record": (STEPS_BETWEEN_CHECKS * (run.checkpoint.best_by == "training"), self._check_record),
            "log": (run.interval(run.tracking.every, 200), self._log),
            **(snapshots if self.league else {}),
            "evaluate": (run.interval(run.eval.every, 10), self._evaluate),
            "save": (run.interval(run.checkpoint.every, 10), self._save_numbered),
        }
        self.training = TrainingProgress(self.periodic)
        self.callbacks = Callbacks(loop, folder, supervisor.callbacks)
        self.early_findings = EarlyFindings(loop, folder, self.progress)

    @property
    def finished(self) -> bool:
        goal = self.config.run.train.stop_at_return
        reached = goal is not None and self.training.best_return >= goal
        stopped = bool(self.callbacks.stopped_by) and self.training.done_at["log"] == self.clock.steps
        return self.clock.steps >= self.clock.budget or reached or stopped or self.loop.ended_early

    def resume(self, state: dict[str, Any]) -> None:
        """Restores the last saved state, or goes back to the start if the run died before saving one."""
        if not state:
            self.folder.rewind(None)
            return
        self.resumed = True
        try:
            exact = self.loop.resume(state["loop"])
            self.training.load_state_dict(state["progress"])
        except Misfit as misfit:
            raise UserError(f"{self.folder.resume_state} does not fit this run: {misfit}.") from None
        self.callbacks.load_state_dict(state["callbacks"])
        if not exact:
            self.progress.note("This environment's state cannot be saved, so its running episodes restart.")
        self.watch.seconds.update(state["seconds"])
        self._save_best()
        if cut_short := self.folder.rewind(state["tables"]):
            self.progress.warn(
                f"{' and '.join(cut_short)} lost some rows from before the last save, "
                "as can happen after a power cut. "
                "Any half-written row is dropped, so the curves have a gap. Training is not affected."
            )
            self._save()  # with the tables' sizes as they now are

    def train(self) -> None:
        try:
            with self.progress.doing("training"), failing_on_exit():
                if not self.resumed:
                    self.loop.begin_episodes()
                self.callbacks.start()
                self._do_what_is_due()  # an interrupted run may have left some work undone
                while not self.finished:
                    if self.clock.steps >= self.pause_at:
                        raise Paused
                    self._play()
                    self.stop.check()
                    self._do_what_is_due()
                if self.training.done_at["log"] < self.clock.steps:
                    self._log()
                if self.training.done_at["evaluate"] < self.clock.steps or self.training.best_policy is None:
                    self._evaluate()
                if self.training.best_policy is None:  # too few episodes for checkpoint.best_by=training
                    self._keep_as_best(-math.inf, self._sound_policy())
                self._save_level()
        except (Interrupted, Paused):
            self._save()
            raise
        except RunError as error:
            raise RunError(f"At step {self.clock.steps:,} {error}.") from None
        except Exception as error:
            error.add_note(f"This happened at step {self.clock.steps:,}.")
            raise
        self._save()
        self._require_learning()

    def _require_learning(self) -> None:
        """Raises if an agent that needs whole episodes made no update, because one lasted the whole run."""
        config, clock, lengths = self.config, self.clock, self.loop.statistics.lengths
        waits = (
            config.setup.player_agent or config.agent
        ).needs_whole_episodes and not config.env.max_episode_steps
        if waits and not clock.updates and 0 < clock.steps <= (lengths.max() + 1) * len(lengths):
            raise RunError(
                f"agent={config.run.agent['name']} learns only from whole episodes, and made no update: "
                f"an episode had not ended after {lengths.max():,} steps. If episodes never end, cut them "
                "with env.max_episode_steps=N. Otherwise raise train.steps, or use ppo or dqn."
            )

    def policy_from(self, state: dict[str, Any]) -> Policy:
        """A separate policy with this state, so that evaluating it does not disturb the agent's own."""
        policy = self.loop.spare_policy()
        policy.load_state_dict(state)
        return policy

    def score(self, policy: Policy, episode_set: str, sample: Sample | None = None) -> dict[str, Any]:
        with self.evaluating():
            return evaluate(policy, self.config, episode_set, self.stop, sample=sample)

    @contextlib.contextmanager
    def evaluating(self) -> Iterator[None]:
        with self.progress.doing("evaluating"), self.watch.timing("evaluating"):
            yield

    def _next_due(self, name: str) -> int:
        every = self.periodic[name][0]
        return (self.training.done_at[name] // every + 1) * every if every else NEVER

    def _level_end(self) -> int:
        """The step at which the current level ends. The levels share the budget evenly."""
        return self.clock.budget * (self.loop.level + 1) // len(self.config.levels)

    def _do_what_is_due(self) -> None:
        for name, (_, work) in self.periodic.items():
            if self.clock.steps >= self._next_due(name):
                work()
        while not self.loop.on_last_level and (
            self.clock.steps >= self._level_end() or self.loop.level_solved
        ):
            if self.training.done_at["log"] < self.clock.steps:
                self._log()
            self._save_level()
            self.loop.next_level()
        recent, seconds = self.loop.recent_returns, self.watch.training
        mean = sum(recent) / len(recent) if recent else None
        self.progress.advance(
            self.clock.steps, self.clock.budget, mean, self.clock.steps / seconds if seconds else 0
        )

    def _play(self) -> None:
        self.loop.take_changes()
        until = min(
            self._level_end(), self.loop.next_change, self.pause_at, *map(self._next_due, self.periodic)
        )
        self.loop.run(until, SECONDS_BETWEEN_GLANCES, self.stop, self.watch)

    def _log(self) -> None:
        with self.watch.timing("logging"):
            self._write_log()
            self.early_findings.look(self.watch.training + self.watch.seconds["evaluating"])

    def _write_log(self) -> None:
        clock, training, episodes = self.clock, self.training, self.loop.unlogged
        metrics, is_first = self.loop.agent.metrics(), not training.done_at["log"]
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise Diverged(f"its {name} is {value}")
        metrics |= self.loop.envs.evaluator.training_metrics(
            functools.partial(learned_tables, self.loop.agent)
        )
        if self.config.run.train.levels:
            metrics["level"] = self.loop.level + 1
        seconds = max(self.watch.training - training.seconds_at_log, 1e-9)
        metrics["steps_per_second"] = (clock.steps - training.done_at["log"]) / seconds
        if episodes:
            _, returns, lengths, _, own = zip(*episodes, strict=True)
            metrics |= {"return": np.mean(returns), "length": np.mean(lengths)}
            metrics["recent_return"] = sum(self.loop.recent_returns) / len(self.loop.recent_returns)
            metrics = beside(metrics, mean_metrics(list(own)))
            self.folder.append("episodes.csv", [episode[:4] for episode in episodes])
        points = {f"train/{name}": float(value) for name, value in metrics.items()}
        if self.config.phases:  # log the settings that the latest step used
            settings = changing_values(self.config.values, clock.steps - self.loop.envs.count)
            points |= {f"settings/{key}": value for key, value in settings.items()}
        self.folder.log(clock.steps, points)
        self.callbacks.run.reserve(points)
        if (solved := self.loop.solved.at) and solved["step"] > training.done_at["log"]:
            self.folder.log(solved["step"], {f"solved/{name}": value for name, value in solved.items()})
        training.done_at["log"], training.seconds_at_log = clock.steps, self.watch.training
        self.callbacks.episodes_ended(dict(zip(EPISODE, each, strict=True)) for each in episodes)
        episodes.clear()
        self.callbacks.call("on_log", points)
        if is_first:  # the first save may be hours away
            self.loop.require_saveable()

    def _evaluate(self) -> None:
        training, steps, state = self.training, self.clock.steps, self._sound_policy()
        engine = self.config.setup.engine
        # A built-in policy holds nothing but its state, so one serves every evaluation, and keeps its tapes.
        if (policy := self._evaluated) is None or engine.has_users_code or not engine.is_compiled:
            policy = self._evaluated = self.loop.spare_policy()
        policy.load_state_dict(state)
        result = self.score(policy, SELECTION)
        points = curve_points("eval", result)
        # In a tie, the later has learned more. Estimates all tie: choosing by them would seek their errors.
        merit = result.get("return_mean", -math.inf)
        is_best = merit >= training.best_return
        if self.league:
            best = None if training.best_policy is None else self.policy_from(training.best_policy)
            with self.evaluating():
                is_best, points["selfplay/return_mean"] = self.league.challenge(policy, best)
        self.folder.log(steps, points)
        self.callbacks.run.reserve(points)
        training.done_at["evaluate"] = steps
        if self.config.run.checkpoint.best_by == "eval" and is_best:
            self._keep_as_best(merit, state)
        self.callbacks.call("on_evaluation", result)

    def _snapshot(self) -> None:
        assert self.league
        state = self._sound_policy()
        with self.evaluating():
            metrics = self.league.rating(self.policy_from(state))
        self.league.pool.add(state, metrics["elo"])
        self.folder.log(self.clock.steps, {f"selfplay/{name}": value for name, value in metrics.items()})
        self.training.done_at["snapshot"] = self.clock.steps

    def _check_record(self) -> None:
        recent = self.loop.recent_returns
        self.training.done_at["record"] = self.clock.steps
        # Wait for a full window, so that a few lucky episodes cannot set a record.
        counts = len(recent) == recent.maxlen and self.loop.on_last_level
        if counts and (mean := sum(recent) / len(recent)) > self.training.best_return:
            self._keep_as_best(mean, self._sound_policy())

    def _keep_as_best(self, merit: float, state: dict[str, Any]) -> None:
        training = self.training
        training.best_return, training.best_steps, training.best_policy = merit, self.clock.steps, state
        self._save_best()

    def _save_level(self) -> None:
        if self.config.run.train.levels:
            path = self.folder.level_checkpoint(self.loop.level + 1)
            self._write(path, self.clock.steps, self._sound_policy())

    def _sound_policy(self) -> dict[str, Any]:
        state = self.loop.policy_state()
        for name, value in flattened(state, lists=True).items():
            if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isnan(value).any():
                raise Diverged(f"the policy's {name} holds NaN")
        return state

    def _write(self, path: Path, steps: int, policy: dict[str, Any], training: Any = None) -> None:
        with self.watch.timing("saving"):
            self.config.checkpoint(path, steps, policy, training).write()

    def _save_best(self) -> None:
        if self.training.best_policy is not None:
            self._write(self.folder.best, self.training.best_steps, self.training.best_policy)

    def _save_numbered(self) -> None:
        steps, keep = self.clock.steps, self.config.run.checkpoint.keep
        self.training.done_at["save"] = steps
        if keep:
            self._write(self.folder.numbered_checkpoint(steps), steps, self._sound_policy())
        self.folder.keep_checkpoints(keep)
        # A large replay can take longer to write, again and again, than its steps would take to play again.
        is_early = self.watch.now() < self._saved_at + SECONDS_BETWEEN_LARGE_SAVES
        can_wait = (
            is_early and self.config.run.checkpoint.every is None and self.loop.agent.replay_bytes() > LARGE
        )
        if not (self.finished or can_wait):  # the end of training saves anyway
            self._save()

    def _save(self) -> None:
        folder, steps, policy = self.folder, self.clock.steps, self._sound_policy()
        state = {
            "loop": self.loop.state_dict(),
            "progress": self.training.state_dict(),
            "callbacks": self.callbacks.state_dict(),
            "seconds": self.watch.seconds,
            "tables": folder.table_sizes(),
        }
        self._write(folder.resume_state, steps, policy, state)
        self._write(folder.last, steps, policy)
        folder.update_info(steps=steps)
        self._saved_at = self.watch.now()


def curve_points(prefix: str, result: dict[str, Any]) -> dict[str, float]:
    """An evaluation's metrics, as they are logged."""
    metrics = {name: result[name] for name in (*SCORE_METRICS, *ESTIMATE_METRICS) if name in result}
    return {f"{prefix}/{name}": value for name, value in beside(metrics, result["metrics"]).items()}
