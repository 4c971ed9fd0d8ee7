"""Hooks by which a user's code watches a run, adds to its metrics, or stops it."""

import math
from pathlib import Path
from typing import Any, Protocol

import gymnasium

from rlrun.scores import headline
from rlrun.state import Stateful


class Run(Protocol):
    """The run in progress, as a callback sees it."""

    @property
    def name(self) -> str:
        """The run's name, as MLflow shows it."""

    @property
    def dir(self) -> Path:
        """The run's folder, where a callback may keep files of its own."""

    @property
    def config(self) -> dict[str, Any]:
        """A copy of the run's config as nested dicts, with secrets hidden."""

    @property
    def steps(self) -> int:
        """Environment steps so far."""

    @property
    def policy(self) -> Any:
        """A copy of the policy as it is now, like one from `rlrun.load_policy`."""

    def log(self, **metrics: float) -> None:
        """Adds a point to each of these curves: at the current step, or in `on_episode` at the episode's.

        Stray slashes and line breaks are dropped from a name. An empty name, or a name that the run logs
        itself, stops the run.
        """

    def stop(self) -> None:
        """Ends training at the next log point. The run is then scored as usual."""


class Callback(Stateful):
    """The base class of callbacks. Its hooks run between stretches of training, which keeps the fast path."""

    _holds_no_state = (gymnasium.Env, gymnasium.vector.VectorEnv)  # one that it tries the policy in

    def on_start(self, run: Run) -> None:
        """Called before training, and again before a resume goes on."""

    def on_episode(self, run: Run, episode: dict[str, Any]) -> None:
        """Called for each training episode, in order, at the log point after its end."""

    def on_log(self, run: Run, metrics: dict[str, float]) -> None:
        """Called at each log point, with the `train/` metrics that were just logged."""

    def on_evaluation(self, run: Run, result: dict[str, Any]) -> None:
        """Called after each evaluation during training, with what `rlrun.evaluate` would return."""

    def on_end(self, run: Run) -> None:
        """Called once a run has finished and has been scored."""


class StopOnNoImprovement(Callback):
    """Stops a run after `patience` evaluations in a row that do not beat the best by more than `min_delta`.

    Evaluations before step `after` do not count against it, since many runs start flat.
    """

    stored = {"best": "best", "waited": "waited"}

    def __init__(self, patience: int = 3, min_delta: float = 0.0, after: int = 0) -> None:
        if patience < 1 or min_delta < 0 or after < 0:
            raise ValueError("patience should be 1 or more, and min_delta and after 0 or more")
        self.patience, self.min_delta, self.after = patience, min_delta, after
        self.best, self.waited = -math.inf, 0

    def on_evaluation(self, run: Run, result: dict[str, Any]) -> None:
        name, sign = headline(result)
        if sign * result[name] > self.best + self.min_delta:
            self.best, self.waited = sign * result[name], 0
        elif run.steps >= self.after:
            self.waited += 1
        if self.waited >= self.patience:
            self.waited = 0  # a resume with a larger budget gets the whole patience again
            run.stop()
