"""Environments that step in other processes.

A worker reads pickled (function, arguments) from its parent, and answers with the result or the error.
It holds the batch that it was last asked to make, and ends when its parent does.
"""

import contextlib
import itertools
import os
import pickle
import random
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import cloudpickle
import numpy as np

from rlrun.envs.base import Envs, StateLost, Step
from rlrun.errors import RunError, UserError
from rlrun.jit import Array
from rlrun.state import require_alike, require_names

T = TypeVar("T")
ATTRIBUTES = ("obs_space", "action_space", "layout", "interface", "seats", "fps")


class Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as workers; workers.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OMP_NUM_THREADS": "1"}
            | os.environ
            | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is for the run, which still needs its environments to save
        )
        self.waiting = False  # for an answer

    def ask(self, function: Callable[..., Any], *arguments: Any) -> None:
        assert self.process.stdin
        self.waiting = True
        with contextlib.suppress(OSError):  # `answer` says so if it has died
            self.process.stdin.write(pickle.dumps((function, arguments)))
            self.process.stdin.flush()

    def answer(self) -> Any:
        assert self.process.stdout
        try:
            error, result = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise RunError(f"an environment's process died, with status {self.process.wait()}") from None
        self.waiting = False
        if error:
            raise error
        return result

    def end(self) -> None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.process.communicate(timeout=5)
        self.process.kill()
        self.process.wait()


def _sendable(*task: Any) -> bytes:
    """Functions and classes of a script or a notebook go by value."""
    try:
        return cloudpickle.dumps(task)
    except (TypeError, pickle.PicklingError) as error:
        raise UserError(
            f"This environment cannot be sent to a worker ({error}). Name it as env.factory=module:function."
        ) from None


def in_a_worker(function: Callable[..., T], *arguments: Any) -> T:
    task, worker = _sendable(function, *arguments), Worker()
    try:
        worker.ask(_run, task)
        return cloudpickle.loads(worker.answer())
    finally:
        worker.end()


class WorkerEnvs(Envs):
    """Each worker has a SyncEnvs of some of the environments. They step, and are stored, as one would be."""

    # While a run trains, its evaluations take up each other's processes, which are slow to start.
    open_batches: ClassVar[int] = 0
    idle: ClassVar[list[Worker]] = []

    def __init__(self, make: Callable[[int], Envs], count: int, workers: int) -> None:
        self.count, ends = count, np.linspace(0, count, min(workers, count) + 1).astype(int).tolist()
        self.shares = [slice(first, end) for first, end in itertools.pairwise(ends)]
        tasks, self.workers = (
            [_sendable(make, share.stop - share.start) for share in self.shares],
            list[Worker](),
        )
        self.ended_metrics: dict[int, dict[str, float]] = {}
        WorkerEnvs.open_batches += 1
        try:
            try:
                self._start(tasks, self.idle)
            except RunError:  # some simulators cannot start twice in one process
                self._end(self.workers)
                self._start(tasks, [])
        except BaseException:
            self.close()
            raise

    def _start(self, tasks: list[bytes], idle: list[Worker]) -> None:
        self.workers += [idle.pop() if idle else Worker() for _ in tasks]
        vars(self).update(cloudpickle.loads(self._all(_make, tasks)[0]))

    def _all(self, function: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
        self._ask_all(function, *columns)
        return self._answers()

    def _ask_all(self, function: Callable[..., Any], *columns: Sequence[Any]) -> None:
        for worker, *arguments in zip(self.workers, *columns, strict=True):
            worker.ask(function, *arguments)

    def _answers(self) -> list[Any]:
        """Each answers, even if one has failed."""
        answers, errors = [], []
        for worker in self.workers:
            try:
                answers.append(worker.answer())
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return answers

    def _split(self, values: Any) -> list[Any]:
        return [values[share] for share in self.shares]

    def reset(self, seeds: Sequence[int]) -> Array:
        return np.concatenate(self._all(_reset, self._split(seeds)))

    def send(self, actions: Array, active: Array) -> None:
        self._ask_all(_step, self._split(actions), self._split(active))

    def step(self, actions: Array, active: Array) -> Step:
        if not self.workers[0].waiting:
            self.send(actions, active)
        steps, metrics = zip(*self._answers(), strict=True)
        self.ended_metrics = {
            share.start + i: own
            for share, each in zip(self.shares, metrics, strict=True)
            for i, own in each.items()
        }
        return Step._make(
            None if parts[0] is None else np.concatenate(parts) for parts in zip(*steps, strict=True)
        )

    def restart(self, step: Step) -> Array:
        return np.concatenate(self._all(_restart, self._split(step.ended)))

    def metrics(self, index: int) -> dict[str, float]:
        return self.ended_metrics[index]

    def render(self, index: int) -> Array | None:
        share, worker = next(
            pair for pair in zip(self.shares, self.workers, strict=True) if index < pair[0].stop
        )
        worker.ask(_call, "render", index - share.start)
        return worker.answer()

    def state_dict(self) -> dict[str, Any]:
        states = self._all(_call, ["state_dict"] * len(self.workers))
        arrays = {name: np.concatenate([state[name] for state in states]) for name in ("lengths", "obs")}
        return {"recipes": [recipe for state in states for recipe in state["recipes"]]} | arrays

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_names(("recipes", "lengths", "obs"), state)
        require_alike({"lengths": np.zeros(self.count, np.int64)}, {"lengths": state["lengths"]})
        states = [{name: values[share] for name, values in state.items()} for share in self.shares]
        self._all(_call, ["load_state_dict"] * len(states), states)

    def close(self) -> None:
        WorkerEnvs.open_batches -= 1
        if WorkerEnvs.open_batches and not any(worker.waiting for worker in self.workers):
            with contextlib.suppress(RunError):
                self._all(_drop)
                self.idle.extend(self.workers)
                self.workers.clear()
        self._end(self.workers)
        if not WorkerEnvs.open_batches:
            self._end(self.idle)

    @staticmethod
    def _end(workers: list[Worker]) -> None:
        for worker in workers:  # so that they end side by side
            worker.ask(_leave)
        while workers:
            workers.pop().end()


# What a worker is asked to do.

_held: list[Envs] = []


def _run(task: bytes) -> bytes:
    function, *arguments = cloudpickle.loads(task)
    return cloudpickle.dumps(function(*arguments))


def _make(task: bytes) -> bytes:
    make, count = cloudpickle.loads(task)
    _held.append(make(count))
    return cloudpickle.dumps({name: getattr(_held[0], name) for name in ATTRIBUTES})


def _reset(seeds: Sequence[int]) -> Array:
    random.seed(seeds[0])  # as a run seeds its own process's
    np.random.seed(seeds[0])
    return _held[0].reset(seeds)


def _step(actions: Array, active: Array) -> tuple[Step, dict[int, dict[str, float]]]:
    step = _held[0].step(actions, active)
    return step, {i: _held[0].metrics(i) for i in step.ended.nonzero()[0].tolist()}


def _restart(ended: Array) -> Array:
    return _held[0].restart(Step(ended, ended, ended, ended, ended, ended))  # it looks only at `ended`


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_held[0], method)(*arguments)


def _drop() -> None:
    while _held:
        _held.pop().close()


def _leave() -> None:
    """`serve` stops at this."""


def serve() -> None:
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # the environment may print
    answer: tuple[Exception | None, Any]
    try:
        with contextlib.suppress(EOFError, BrokenPipeError):
            while (order := pickle.load(orders))[0] is not _leave:
                try:
                    answer = None, order[0](*order[1])
                except (UserError, RunError, StateLost) as error:
                    answer = error, None
                except Exception as error:
                    place = traceback.extract_tb(error.__traceback__)[-1]
                    where = f"in a worker, at {place.filename}, line {place.lineno}"
                    answer = RunError(f"the environment raised {error!r} {where}"), None
                answers.write(pickle.dumps(answer))
                answers.flush()
    finally:
        _drop()
