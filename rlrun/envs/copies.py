"""Keeps an outside environment's copies apart: each gets its own number, and its own random generators."""

import contextlib
import functools
import itertools
import pickle
import random
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout
from numpy.random import mtrand
from platformdirs import user_state_path

from rlrun.compiler.streams import derive_seeds
from rlrun.errors import UserError


class GlobalGenerator(NamedTuple):
    new_state: Callable[[], Any]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], None]
    seed: Callable[[int], None]


GLOBAL_GENERATORS = {
    # Copying NumPy's state takes longer than most steps. Swapping drops only a spare normal draw.
    "numpy": GlobalGenerator(
        np.random.MT19937, mtrand.get_bit_generator, mtrand.set_bit_generator, np.random.seed
    ),
    "python": GlobalGenerator(random.getstate, random.getstate, random.setstate, random.seed),
}


def reserve_number(option: str, first: int) -> tuple[int, BaseFileLock]:
    """Locks the lowest number that no live copy has in any of this user's processes.

    Returns it and the lock.
    """
    folder = user_state_path("rlrun", appauthor=False) / "copies"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(first):
            with contextlib.suppress(Timeout):
                lock = FileLock(folder / f"{option}-{number}.lock", thread_local=False)
                lock.acquire(blocking=False)
                break
    except OSError as error:
        raise UserError(
            f"env.copy_option={option} keeps a lock for each copy in {folder}: {error.strerror}. "
            "Make sure that this folder can be written."
        ) from None
    return number, lock


class Copy:
    """A proxy for the Gymnasium or PettingZoo environment that `make(options)` returns.

    Many environments draw from `np.random` or `random`, which a whole process shares. Here each copy has
    those `generators` to itself, seeded for each episode, so it plays the same in any process and beside any
    other copies.
    """

    def __init__(
        self,
        make: Callable[[Mapping[str, Any]], Any],
        options: Mapping[str, Any],
        copy_option: str | None,
        generators: Collection[str],
        seed: int,
    ) -> None:
        self.generators = {name: GLOBAL_GENERATORS[name] for name in generators}
        self.states = {name: generator.new_state() for name, generator in self.generators.items()}
        self.next_seed, self.lock = seed, None  # `next_seed` is for an episode that is given no seed
        if copy_option:
            number, self.lock = reserve_number(copy_option, options.get(copy_option, 0))
            options = {**options, copy_option: number}
        try:
            self.env = self._with_own_chance(lambda: make(options), seed)
        except BaseException:
            self._release()
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("env"), name)

    def reset(self, seed: int | None = None) -> Any:
        episode_seed = self.next_seed if seed is None else seed
        if self.generators:
            self.next_seed = derive_seeds(episode_seed, "next episode")[0]
        return self._with_own_chance(lambda: self.env.reset(seed=seed), episode_seed)

    def step(self, action: Any) -> Any:
        return self._with_own_chance(lambda: self.env.step(action))

    def close(self) -> None:
        try:
            if "env" in vars(self):
                vars(self).pop("env").close()  # some free their port only when they are dropped
        finally:
            self._release()

    def _release(self) -> None:
        if self.lock:
            self.lock.release()

    def _with_own_chance(self, call: Callable[[], Any], seed: int | None = None) -> Any:
        self._swap()
        try:
            if seed is not None:
                for generator in self.generators.values():
                    generator.seed(seed % 2**32)
            return self._call(call)
        finally:
            self._swap()

    def _call(self, call: Callable[[], Any]) -> Any:
        return call()

    def _swap(self) -> None:
        for name, generator in self.generators.items():
            waiting, self.states[name] = self.states[name], generator.get_state()
            generator.set_state(waiting)


class WatchedCopy(Copy):
    """A `Copy` that records which of the global random generators its environment uses."""

    def __init__(self, *arguments: Any) -> None:
        self.used: set[str] = set()
        super().__init__(*arguments)

    def _call(self, call: Callable[[], Any]) -> Any:
        before = self._snapshots()
        result = call()
        self.used |= {name for name, state in self._snapshots().items() if state != before[name]}
        return result

    def _snapshots(self) -> dict[str, bytes]:
        return {name: pickle.dumps(generator.get_state()) for name, generator in self.generators.items()}


@dataclass(frozen=True)
class Maker:
    """Makes the copies of an environment. It holds no name to look up, so that it can be sent to a worker."""

    setting: str  # what names the environment, for messages
    source: Any
    options: Mapping[str, Any]  # prepared, and built for each copy
    copy_option: str | None

    def make(self, options: Mapping[str, Any], drawn: bool = False) -> Any:
        """Makes one environment. If `drawn`, the environment renders RGB arrays where it can."""
        raise NotImplementedError

    def copy(self, drawn: bool = False, generators: Collection[str] = (), seed: int = 0) -> Any:
        """Makes one copy. It is wrapped in a `Copy` only where that is needed, since that slows each step."""
        if not (generators or self.copy_option):
            return self.make(self.options, drawn)
        return Copy(
            functools.partial(self.make, drawn=drawn), self.options, self.copy_option, generators, seed
        )

    def cannot_be_made(self, options: Mapping[str, Any], reason: object) -> UserError:
        typed = {name: value for name, value in options.items() if name != self.copy_option}
        given = [f"env.options={typed}"] * bool(typed) + [f"env.copy_option={self.copy_option}"] * (
            typed != options
        )
        return UserError(
            f"{self.setting} cannot be made{' with ' * bool(given)}{' and '.join(given)}: {reason}"
        )
