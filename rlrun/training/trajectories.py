"""Records transitions, and saves them as a NumPy .npz file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.envs.base import Step
from rlrun.envs.multiagent import players_axis
from rlrun.envs.spaces import Spaces
from rlrun.runs.folder import replacing
from rlrun.state import Stateful, require_alike

MOST_BYTES = 10**9


class Recorder(Stateful):
    """Records transitions. Episodes are numbered in the order in which they begin."""

    stored = {"count": "count", "missed": "missed", "begun": "begun", "episodes": "episodes"}  # and the rows

    def __init__(self, spaces: Spaces) -> None:
        self.flat, self.in_env_units = spaces.layout.flat, spaces.in_env_units
        players = players_axis(spaces.obs)
        obs = spaces.obs.dtype, spaces.obs.shape
        action = spaces.actions.dtype, (*players, *(spaces.actions.shape or ()))
        fields: list[tuple[Any, ...]] = [
            ("episode", np.int64),
            ("obs", *obs),
            ("action", *action),
            ("reward", np.float64),
        ]
        fields += [("next_obs", *obs), ("terminated", np.bool_), ("truncated", np.bool_)]
        if players:
            fields.append(("shares", np.float64, players))
        # np.empty takes memory only as it is written to.
        self.rows: Array = np.empty(MOST_BYTES // np.dtype(fields).itemsize, fields)
        self.clear()

    def clear(self) -> None:
        self.count, self.missed, self.begun = 0, 0, 0
        self.episodes = np.zeros(0, np.int64)  # the number of each environment's current episode

    def begin(self, starting: Array) -> None:
        self.episodes = np.resize(self.episodes, len(starting))
        self.episodes[starting] = self.begun + np.arange(starting.sum())
        self.begun += int(starting.sum())

    def add(self, obs: Array, actions: Array, step: Step) -> None:
        chosen = step.valid.nonzero()[0]
        rows = self.rows[self.count : self.count + len(chosen)]
        columns = (
            self.episodes,
            self.flat(obs),
            self.in_env_units(actions),
            step.reward,
            self.flat(step.obs),
            step.terminated,
            step.truncated,
        )
        for name, column in zip(
            rows.dtype.names or (), columns if step.shares is None else (*columns, step.shares), strict=True
        ):
            rows[name] = column[chosen[: len(rows)]]
        self.count += len(rows)
        self.missed += len(chosen) - len(rows)

    def save(self, path: Path, warn: Callable[[str], None]) -> None:
        """Saves the transitions, grouped by episode and in order."""
        order = np.argsort(self._columns()["episode"], kind="stable")
        columns: dict[str, Any] = {name: column[order] for name, column in self._columns().items()}
        following = np.roll(columns["action"], -1, axis=0)
        following[np.diff(columns["episode"], append=-1) != 0] = np.nan if following.dtype.kind == "f" else -1
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, next_action=following, **columns)
        if self.missed:
            warn(
                f"{path.name} has only the first {self.count:,} of {self.count + self.missed:,} transitions. "
                f"The limit is {MOST_BYTES / 1e9:g} GB."
            )

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"rows": self._columns()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict({name: value for name, value in state.items() if name != "rows"})
        require_alike({"rows": self._columns()}, {"rows": state.get("rows")})
        for name, column in self._columns().items():
            column[:] = state["rows"][name]

    def _columns(self) -> dict[str, Array]:
        return {name: self.rows[name][: self.count] for name in self.rows.dtype.names or ()}
