"""A log: recorded episodes in the environment's own units, whatever kind of file they came from."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Space

from rlrun.compiler.jit import Array
from rlrun.errors import UserError

Leaves = dict[str, Array]  # an array for each leaf of a space, by name. A space without parts has one, "".
FLAGS = " mask"  # the action mask travels among the observation's leaves, under a name that no leaf has
MOST_BYTES = 4 * 10**9
BLOCK = 2**22  # numbers that are checked at once


class Steps(NamedTuple):
    """A file's steps, a row for each, in the file's order."""

    obs: Leaves
    action: Leaves
    reward: Array | None
    episode: Array | None  # whole numbers
    terminated: Array | None
    truncated: Array | None
    next_obs: Leaves | None


class Recorded(NamedTuple):
    """What a file says about the environment that it was recorded in."""

    obs_space: Space[Any]
    action_space: Space[Any]
    frame_skip: int | None = None


@dataclass(frozen=True, eq=False)
class Log:
    # These have a row for each step. An episode's steps stand together, in order.
    obs: Leaves
    action: Leaves
    reward: Array | None
    rows: Array  # each step's row in its file, for messages
    # These have a row for each episode.
    lengths: Array
    terminated: Array
    final: Leaves  # where the last step led, or else the last step's own observation
    has_final: Array

    files: tuple[tuple[Path, int], ...]  # each file with the number of its steps
    names: dict[str, list[str]] = field(default_factory=dict)  # a table's columns of "obs" and of "action"
    recorded: Recorded | None = None
    in_agents_form: bool = False  # as formats 1 and 2 wrote trajectories: flattened, and stacked

    @property
    def steps(self) -> int:
        return len(self.rows)

    @functools.cached_property
    def starts(self) -> Array:
        return self.lengths.cumsum() - self.lengths

    @functools.cached_property
    def returns(self) -> Array | None:
        return None if self.reward is None else np.add.reduceat(self.reward, self.starts)

    @functools.cached_property
    def sha256(self) -> str:
        """A hash of the episodes, which does not depend on how a table was saved."""
        digest = hashlib.sha256()
        arrays = [self.lengths, self.terminated, self.has_final]
        arrays += [each[name] for each in (self.action, self.obs, self.final) for name in sorted(each)]
        for array in arrays + ([] if self.reward is None else [self.reward]):
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def labels(self, kind: str) -> dict[str, list[str]]:
        """A label for each number of each leaf of "obs" or "action": its column, or its place in an array."""
        leaves: Leaves = getattr(self, kind)
        own = {name: column_names(kind, name, each) for name, each in leaves.items()}
        return own | ({"": self.names[kind]} if self.names else {})

    def error(self, step: int, column: str, problem: str) -> UserError:
        ends = np.cumsum([steps for _, steps in self.files])
        path = self.files[int(np.searchsorted(ends, step, side="right"))][0]
        return bad_cell(path, self.rows[step], column, problem)


def bad_cell(path: Path, row: int, column: str, problem: str) -> UserError:
    return UserError(f"{path}, row {row}, column {column}: {problem}.")


def array_name(kind: str, leaf: str) -> str:
    """The name of a leaf's array in a file. `kind` is obs, next_obs or action."""
    return kind.replace("obs", "mask") if leaf == FLAGS else f"{kind}.{leaf}" if leaf else kind


def column_names(kind: str, leaf: str, values: Array) -> list[str]:
    name = array_name(kind, leaf)
    return [name] if values.ndim == 1 else [f"{name}.{i}" for i in range(np.prod(values.shape[1:]))]


def require_size(path: Path, size: float) -> None:
    if size > MOST_BYTES:
        raise UserError(
            f"{path} holds {size / 1e9:,.1f} GB or more, and the limit for data is {MOST_BYTES / 1e9:g} GB. "
            "Use a part of it."
        )


def log_of(path: Path, steps: Steps, rows: Array, flag_names: Sequence[str], **about: Any) -> Log:
    """Groups a file's steps into episodes, which keep the order in which they first appear."""
    if not (count := len(rows)):
        raise UserError(f"{path} has no steps.")
    flags = [np.zeros(count, np.bool_) if each is None else each for each in steps[4:6]]
    order: Any = slice(None)
    if steps.episode is None:
        is_last = flags[0] | flags[1]
        for name, led_to in (steps.next_obs or {}).items():  # a step that leads elsewhere ends its episode
            is_last[:-1] |= (led_to[:-1] != steps.obs[name][1:]).reshape(count - 1, led_to[0].size).any(1)
    else:
        if (np.diff(ids := _by_first_row(steps.episode)) < 0).any():
            ids = ids[order := np.argsort(ids, kind="stable")]
        is_last = np.diff(ids, append=-1) != 0
    is_last[-1], rows = True, rows[order]
    for name, flag in zip(flag_names, flags, strict=True):
        for step in np.flatnonzero(flag[order] & ~is_last)[:1]:
            problem = f"the episode ends here, but row {rows[step + 1]} belongs to it too"
            raise bad_cell(path, rows[step], name, f"{problem}. Give each episode a name of its own")
    lasts = np.flatnonzero(is_last)
    in_file = np.arange(count)[order][lasts]
    led_to_ = steps.next_obs or {}
    log = Log(
        obs={name: each[order] for name, each in steps.obs.items()},
        action={name: each[order] for name, each in steps.action.items()},
        reward=None if steps.reward is None else steps.reward[order].astype(np.float64, copy=False),
        rows=rows,
        lengths=np.diff(lasts, prepend=-1),
        terminated=flags[0][in_file],
        final={name: led_to_.get(name, each)[in_file] for name, each in steps.obs.items()},
        has_final=np.full(len(lasts), bool(led_to_)),
        files=((path, count),),
        **about,
    )
    for name in (name for name in led_to_ if name in log.obs and name != FLAGS):
        _require_unbroken(log, name, led_to_[name][order], is_last)
    return log


def _require_unbroken(log: Log, leaf: str, led_to: Array, is_last: Array) -> None:
    """Raises if a step says that it led elsewhere than to its episode's next row, as in a shuffled table."""
    seen, led_to = (each.reshape(log.steps, -1) for each in (log.obs[leaf], led_to))
    for first in range(0, log.steps, size := BLOCK // seen.shape[1] + 1):
        following = seen[first + 1 : first + 1 + size]
        block = slice(first, first + len(following))
        if (differs := (led_to[block] != following) & ~is_last[block, None]).any():
            differs &= ~np.isclose(led_to[block], following, rtol=1e-5, atol=0) & np.isfinite(following)
        for row, i in np.argwhere(differs)[:1]:
            step, label = first + row, log.labels("obs")[leaf][i]
            raise log.error(
                step,
                f"next_{label}",
                f"it is not the {label} of row {log.rows[step + 1]}, which is next in its episode. "
                "Put each episode's steps in order, and leave none out",
            )


def _by_first_row(ids: Array) -> Array:
    import pandas

    return np.asarray(pandas.factorize(ids)[0])


def joined(logs: Sequence[Log]) -> Log:
    """One log from those of several files. Each file's episodes are its own, whatever they are named."""
    first = logs[0]
    if len(logs) == 1:
        return first
    for log in logs[1:]:
        if _contents(log) != _contents(first):
            raise UserError(
                f"{log.files[0][0]} has {_contents(log)}, and {first.files[0][0]} has {_contents(first)}. "
                "The files of a folder must be alike."
            )

    def join(parts: list[Any]) -> Any:
        if isinstance(parts[0], dict):
            return {name: join([part[name] for part in parts]) for name in parts[0]}
        return None if parts[0] is None else np.concatenate(parts)

    names = "obs", "action", "reward", "rows", "lengths", "terminated", "final", "has_final"
    arrays = {name: join([getattr(log, name) for log in logs]) for name in names}
    return replace(first, files=tuple(log.files[0] for log in logs), **arrays)


def _contents(log: Log) -> str:
    parts = [
        f"{', '.join(log.names[kind]).lower() if log.names and not name else array_name(kind, name)} "
        f"of shape {each.shape[1:]}"
        for kind, leaves in (("obs", log.obs), ("action", log.action))
        for name, each in leaves.items()
    ]
    skip = log.recorded and log.recorded.frame_skip
    parts += ["no rewards"] * (log.reward is None) + [f"a frame skip of {skip}"] * (skip not in (None, 1))
    return " and ".join(parts + ["an earlier release's form"] * log.in_agents_form)
