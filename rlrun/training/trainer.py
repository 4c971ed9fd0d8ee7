"""Runs the loop to its budget, and at intervals logs, evaluates and saves."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.agents.base import Policy
from rlrun.config.check import Config
from rlrun.config.overrides import flattened
from rlrun.errors import Diverged, Interrupted, RunError
from rlrun.state import Stateful, left_out
from rlrun.tracking.folder import RunFolder
from rlrun.training import checkpoint
from rlrun.training.evaluation import SELECTION, evaluate
from rlrun.training.loop import Loop
from rlrun.training.process import Oversight
from rlrun.training.stopwatch import Stopwatch
from rlrun.training.tally import mean_figures

SECONDS_BETWEEN_GLANCES = 0.2  # at the progress display
STEPS_BETWEEN_JUDGEMENTS = 100  # of whether the training episodes have set a record


class Ledger(Stateful):
    """What a trainer must remember across a resume."""

    def __init__(self) -> None:
        self.done_at = dict.fromkeys(["judge", "log", "evaluate", "save"], 0)  # when each chore was last done
        self.seconds_at_log = 0.0
        self.best_return = -math.inf
        self.best_steps = -1
        self.best_policy: dict[str, Any] | None = None


class Trainer:
    def __init__(self, loop: Loop, folder: RunFolder, oversight: Oversight) -> None:
        self.loop, self.folder, self.oversight = loop, folder, oversight
        self.progress, self.stop = oversight.progress, oversight.stop
        self.config: Config = loop.config
        self.clock, self.ledger, self.watch = loop.clock, Ledger(), Stopwatch(self.progress)
        self.warned_of: set[str] = set()
        self.resumed = False
        run = self.config.run
        self.chores: dict[str, tuple[int, Callable[[], None]]] = {
            "judge": (STEPS_BETWEEN_JUDGEMENTS * (run.checkpoint.best_by == "training"), self._judge),
            "log": (run.interval(run.tracking.every, 200), self._log),
            "evaluate": (run.interval(run.eval.every, 10), self._evaluate),
            "save": (run.interval(run.checkpoint.every, 10), self._save_numbered),
        }

    @property
    def finished(self) -> bool:
        goal = self.config.run.train.stop_at_return
        reached = goal is not None and self.ledger.best_return >= goal
        return self.clock.steps >= self.clock.budget or reached or self.loop.ended_early

    def resume(self, state: dict[str, Any]) -> None:
        """Goes back to the last state saved, or to the start if the run died before there was one."""
        if not state:
            self.folder.rewind(None)
            return
        self.resumed = True
        if not self.loop.resume(state["loop"]):
            self.progress.note("This environment's state cannot be saved, so its running episodes restart.")
        self.ledger.load_state_dict(state["ledger"])
        self.watch.seconds.update(state["seconds"])
        self.folder.rewind(state["tables"])
        self._save_best()

    def train(self) -> None:
        try:
            with self.progress.doing("training"):
                if not self.resumed:
                    self.loop.begin_episodes()
                self._do_chores()  # an interrupted run may have left one
                while not self.finished:
                    self._play()
                    self.stop.check()
                    self._do_chores()
                if self.ledger.done_at["log"] < self.clock.steps:
                    self._log()
                if self.ledger.done_at["evaluate"] < self.clock.steps or self.ledger.best_policy is None:
                    self._evaluate()
                if self.ledger.best_policy is None:  # too few episodes for checkpoint.best_by=training
                    self._keep_as_best(-math.inf, self._sound_policy())
                self._save_level()
        except Interrupted:
            self._save()
            raise
        except RunError as error:
            raise RunError(f"At step {self.clock.steps:,} {error}.") from None
        except Exception as error:
            error.add_note(f"This happened at step {self.clock.steps:,}.")
            raise
        self._save()

    def policy_from(self, state: dict[str, Any]) -> Policy:
        """A policy apart from the agent's own, so that evaluating it disturbs nothing."""
        with self.loop.global_random.borrowed(0, "building"):
            policy = self.config.agent.Policy(self.config.setup)
        policy.load_state_dict(state)
        return policy

    def score(self, state: dict[str, Any], episode_set: str) -> dict[str, Any]:
        with self.progress.doing("evaluating"), self.watch.timing("evaluating"):
            return evaluate(self.policy_from(state), self.config, episode_set, self.stop)

    def _next_due(self, name: str) -> int:
        every = self.chores[name][0]
        return (self.ledger.done_at[name] // every + 1) * every if every else self.clock.budget + 2**62

    def _level_end(self) -> int:
        """The levels share the budget evenly."""
        return self.clock.budget * (self.loop.level + 1) // len(self.config.levels)

    def _do_chores(self) -> None:
        for name, (_, chore) in self.chores.items():
            if self.clock.steps >= self._next_due(name):
                chore()
        while not self.loop.on_last_level and (
            self.clock.steps >= self._level_end() or self.loop.level_solved
        ):
            if self.ledger.done_at["log"] < self.clock.steps:
                self._log()
            self._save_level()
            self.loop.next_level()
        recent, seconds = self.loop.recent_returns, self.watch.training
        mean = sum(recent) / len(recent) if recent else None
        self.progress.advance(
            self.clock.steps, self.clock.budget, mean, self.clock.steps / seconds if seconds else 0
        )

    def _play(self) -> None:
        until = min(self._level_end(), *map(self._next_due, self.chores))
        self.loop.run(until, SECONDS_BETWEEN_GLANCES, self.stop, self.watch)

    def _log(self) -> None:
        with self.watch.timing("logging"):
            self._write_log()

    def _write_log(self) -> None:
        clock, ledger, episodes = self.clock, self.ledger, self.loop.unlogged
        metrics = self.loop.agent.metrics()
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise Diverged(f"its {name} is {value}")
        if self.loop.yardstick:
            metrics |= self.loop.yardstick.training_figures(self.loop.agent)
        if self.config.run.train.levels:
            metrics["level"] = self.loop.level + 1
        if episodes:
            _, returns, lengths, _, figures = zip(*episodes, strict=True)
            metrics = (
                mean_figures(list(figures))
                | metrics
                | {"return": np.mean(returns), "length": np.mean(lengths)}
            )
            metrics["recent_return"] = sum(self.loop.recent_returns) / len(self.loop.recent_returns)
            self.folder.append("episodes.csv", [episode[:4] for episode in episodes])
            episodes.clear()
        seconds = max(self.watch.training - ledger.seconds_at_log, 1e-9)
        metrics["steps_per_second"] = (clock.steps - ledger.done_at["log"]) / seconds
        self.folder.log(clock.steps, {f"train/{name}": value for name, value in metrics.items()})
        if (solved := self.loop.referee.solved_at) and solved["step"] > ledger.done_at["log"]:
            self.folder.log(solved["step"], {f"solved/{name}": value for name, value in solved.items()})
        ledger.done_at["log"], ledger.seconds_at_log = clock.steps, self.watch.training

    def _evaluate(self) -> None:
        ledger, steps, state = self.ledger, self.clock.steps, self._sound_policy()
        result = self.score(state, SELECTION)
        self.folder.log(steps, curve_points("eval", result))
        ledger.done_at["evaluate"] = steps
        # Of two that tie, the later has learned more.
        if self.config.run.checkpoint.best_by == "eval" and result["return_mean"] >= ledger.best_return:
            self._keep_as_best(result["return_mean"], state)
        self.oversight.after_evaluation(steps)

    def _judge(self) -> None:
        recent = self.loop.recent_returns
        self.ledger.done_at["judge"] = self.clock.steps
        # A few lucky episodes are no record.
        counts = len(recent) == recent.maxlen and self.loop.on_last_level
        if counts and (mean := sum(recent) / len(recent)) > self.ledger.best_return:
            self._keep_as_best(mean, self._sound_policy())

    def _keep_as_best(self, merit: float, state: dict[str, Any]) -> None:
        ledger = self.ledger
        ledger.best_return, ledger.best_steps, ledger.best_policy = merit, self.clock.steps, state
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
            checkpoint.save(path, self.config, steps, policy, training)

    def _save_best(self) -> None:
        if self.ledger.best_policy is not None:
            self._write(self.folder.best, self.ledger.best_steps, self.ledger.best_policy)

    def _save_numbered(self) -> None:
        steps, keep = self.clock.steps, self.config.run.checkpoint.keep
        self.ledger.done_at["save"] = steps
        if keep:
            self._write(self.folder.numbered_checkpoint(steps), steps, self._sound_policy())
        self.folder.keep_checkpoints(keep)
        if not self.finished:  # the end of training saves anyway
            self._save()

    def _save(self) -> None:
        folder, steps, policy = self.folder, self.clock.steps, self._sound_policy()
        training = {
            "loop": self.loop.state_dict(),
            "ledger": self.ledger.state_dict(),
            "seconds": self.watch.seconds,
            "tables": folder.table_sizes(),
        }
        self._write(folder.resume_state, steps, policy, training)
        self._write(folder.last, steps, policy)
        folder.update_info(steps=steps)
        for name in {*left_out(self.loop.agent), *left_out(self.loop.agent.policy)} - self.warned_of:
            self.warned_of.add(name)
            self.progress.warn(
                f"The attribute `{name}` cannot be saved, so checkpoints lack it. "
                "Give it state_dict and load_state_dict, or name it in its owner's `scratch`."
            )


def curve_points(prefix: str, result: dict[str, Any]) -> dict[str, float]:
    """An evaluation's figures, as they are logged."""
    figures = {name: result[name] for name in ("return_mean", "return_std", "length_mean", "win_rate")}
    return {f"{prefix}/{name}": value for name, value in (result["metrics"] | figures).items()}
