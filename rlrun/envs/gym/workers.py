"""Environments that step in other processes.

A request to a worker is a function and its arguments. A worker holds the batch that it was last asked to
make.
"""

import contextlib
import functools
import itertools
import operator
import pickle
import random
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import cloudpickle
import numpy as np

from rlrun.child import Channel, Child, end
from rlrun.compiler.jit import Array
from rlrun.envs.base import Envs, StateLost, Step
from rlrun.envs.gym.info import by_name
from rlrun.errors import RunError, UserError, raised_at
from rlrun.state import require_alike, require_names

T = TypeVar("T")
Numbers = dict[str, float]  # from one environment's `info`
ATTRIBUTES = ("spaces", "fps")


def _new_worker() -> Child:
    return Child(__name__, "an environment")


def _sendable(*task: Any) -> bytes:
    """Pickles a task for a worker. Functions and classes from a script or a notebook are sent by value."""
    try:
        return cloudpickle.dumps(task)
    except (TypeError, pickle.PicklingError) as error:
        raise UserError(
            f"This environment cannot be sent to a worker ({error}). Name it as env.factory=module:function."
        ) from None


def in_a_worker(function: Callable[..., T], *arguments: Any) -> T:
    task, worker = _sendable(function, *arguments), _new_worker()
    try:
        return cloudpickle.loads(worker.call(_run, task))
    finally:
        end(worker)


class Remote:
    """A proxy for the object that `make()` builds in a process of its own. Its methods run there."""

    def __init__(self, make: Callable[[], Any]) -> None:
        task, self.worker = _sendable(make), _new_worker()
        try:
            self.worker.call(_hold, task)
        except BaseException:
            self.close()
            raise

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return functools.partial(self.worker.call, _call, method)

    def close(self) -> None:
        end(self.worker)


class WorkerEnvs(Envs):
    """Environments shared among workers, each with a SyncEnvs.

    They step and are stored as one SyncEnvs is.
    """

    # While a run trains, its evaluations reuse each other's processes, which are slow to start.
    open_batches: ClassVar[int] = 0
    idle: ClassVar[list[Child]] = []

    def __init__(self, make: Callable[[slice], Envs], count: int, workers: int) -> None:
        self.count, ends = count, np.linspace(0, count, min(workers, count) + 1).astype(int).tolist()
        self.shares = [slice(*pair) for pair in itertools.pairwise(ends)]
        tasks, self.workers = [_sendable(make, share) for share in self.shares], list[Child]()
        self.ended_metrics: dict[int, dict[str, float]] = {}
        self.restarts_early = False
        WorkerEnvs.open_batches += 1
        try:
            try:
                self._start(tasks, self.idle)
            except RunError:  # some simulators cannot start twice in one process
                end(*self.workers)
                self._start(tasks, [])
        except BaseException:
            self.close()
            raise

    def _start(self, tasks: list[bytes], idle: list[Child]) -> None:
        self.workers = [idle.pop() if idle else _new_worker() for _ in tasks]
        vars(self).update(cloudpickle.loads(self._all(_make, tasks)[0]))

    def _all(self, function: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
        self._ask_all(function, *columns)
        return self._answers()

    def _ask_all(self, function: Callable[..., Any], *columns: Sequence[Any]) -> None:
        for worker, *arguments in zip(self.workers, *columns, strict=True):
            worker.ask(function, *arguments)

    def _answers(self) -> list[Any]:
        """Collects every worker's answer, even if one has failed, and then raises the first error."""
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
        self._ask_all(
            _step, self._split(actions), self._split(active), [self.restarts_early] * len(self.shares)
        )

    def expect_restarts(self) -> None:
        self.restarts_early = True

    def step(self, actions: Array, active: Array) -> Step:
        if not self.workers[0].waiting:
            self.send(actions, active)
        steps, metrics, self.given, self.restarted = zip(*self._answers(), strict=True)
        self.ended_metrics = {
            share.start + i: own
            for share, each in zip(self.shares, metrics, strict=True)
            for i, own in each.items()
        }
        fields = zip(*steps, strict=True)
        return Step._make(
            np.concatenate(parts) if isinstance(parts[0], np.ndarray) else parts[0] for parts in fields
        )

    def restart(self, step: Step) -> Array:
        if not self.restarts_early:
            return np.concatenate(self._all(_restart, self._split(step.ended)))
        shares = zip(self.restarted, self._split(step.obs), strict=True)
        return np.concatenate([same if restarted is None else restarted for restarted, same in shares])

    def metrics(self, index: int) -> dict[str, float]:
        return self.ended_metrics[index]

    def step_metrics(self) -> dict[str, Array]:
        return by_name([numbers for share in self.given for numbers in share])

    def render(self, index: int) -> Array | None:
        share, worker = next(
            pair for pair in zip(self.shares, self.workers, strict=True) if index < pair[0].stop
        )
        return worker.call(_call, "render", index - share.start)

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
        end(*self.workers)
        if not WorkerEnvs.open_batches:
            end(*self.idle)
            self.idle.clear()


# What a worker is asked to do.

_held: list[Any] = []


def _run(task: bytes) -> bytes:
    function, *arguments = cloudpickle.loads(task)
    return cloudpickle.dumps(function(*arguments))


def _hold(task: bytes) -> None:
    make, *arguments = cloudpickle.loads(task)
    _held.append(make(*arguments))


def _make(task: bytes) -> bytes:
    _hold(task)
    return cloudpickle.dumps({name: getattr(_held[0], name) for name in ATTRIBUTES})


def _reset(seeds: Sequence[int]) -> Array:
    random.seed(seeds[0])  # as a run seeds its own process's generators
    np.random.seed(seeds[0])
    return _held[0].reset(seeds)


def _step(
    actions: Array, active: Array, restarts: bool
) -> tuple[Step, dict[int, Numbers], list[Numbers], Array | None]:
    """Takes a step. The last result is the observations after any restart, which saves asking for them."""
    envs = _held[0]
    step = envs.step(actions, active)
    metrics, given = {i: envs.metrics(i) for i in step.ended.nonzero()[0].tolist()}, envs.given()
    return step, metrics, given, envs.restart(step) if restarts and metrics else None


def _restart(ended: Array) -> Array:
    return _held[0].restart(Step(ended, ended, ended, ended, ended, ended))  # it looks only at `ended`


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_held[0], method)(*arguments)


def _drop() -> None:
    while _held:
        _held.pop().close()


def _explain(error: BaseException) -> Exception:
    if isinstance(error, UserError | RunError | StateLost):
        return error
    return RunError(f"the environment raised {error!r} in a worker, at {raised_at(error)}")


def serve(parent: Channel) -> None:
    try:
        parent.answer_with(operator.call, _explain)
    finally:
        _drop()
