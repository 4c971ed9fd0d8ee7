"""Records transitions, and saves them in the environment's own spaces: as .npz, as a table or for Minari."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Space

from rlrun.compiler.jit import Array
from rlrun.data import fitting, minari_sets
from rlrun.data.log import Recorded, array_name
from rlrun.data.npz import write_npz
from rlrun.envs.base import Step
from rlrun.envs.convert.nested import Path as Keys
from rlrun.envs.convert.nested import children, is_composite, name_of
from rlrun.envs.multiagent import players_axis
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import EnvSpec
from rlrun.errors import UserError
from rlrun.runs.folder import replacing
from rlrun.state import Stateful, require_alike

MOST_BYTES = 10**9
TABLES, MOST_COLUMNS = (".csv", ".parquet"), 1000  # the columns of an observation


class Recorder(Stateful):
    """Records transitions. Episodes are numbered in the order in which they begin."""

    stored = {"count": "count", "missed": "missed", "begun": "begun", "episodes": "episodes"}  # and the rows

    def __init__(self, task: Spaces, env: EnvSpec) -> None:
        if task.layout.sets:
            raise UserError(
                "Trajectories cannot be recorded where observations hold sets, which have no one size."
            )
        self.spaces, self.layout, self.env = task, task.layout, env
        players = players_axis(task.obs)
        obs = task.obs.dtype, task.obs.shape
        action = task.actions.dtype, (*players, *(task.actions.shape or ()))
        fields: list[tuple[Any, ...]] = [
            ("episode", np.int64),
            ("obs", *obs),
            ("action", *action),
            ("reward", np.float64),
        ]
        fields += [("next_obs", *obs), ("terminated", np.bool_), ("truncated", np.bool_)]
        if players:
            fields.append(("shares", np.float64, players))
        if self.layout.mask and not self.layout.mask_in_rows:
            fields += [(name, np.bool_, (self.layout.mask,)) for name in ("mask", "next_mask")]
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
        chosen, layout = step.valid.nonzero()[0], self.layout
        rows = self.rows[self.count : self.count + len(chosen)]
        columns: dict[str, Any] = step._asdict() | {
            "episode": self.episodes,
            "obs": layout.flat(obs),
            "action": self.spaces.in_env_units(actions),
            "next_obs": layout.flat(step.obs),
            "mask": layout.masks(obs),
            "next_mask": layout.masks(step.obs),
        }
        for name in rows.dtype.names or ():
            rows[name] = columns[name][chosen[: len(rows)]]
        self.count += len(rows)
        self.missed += len(chosen) - len(rows)

    def cut_off(self) -> None:
        """Ends one environment's unfinished episode as a time limit would."""
        if self.count:
            last = self.rows[self.count - 1]
            last["truncated"] = not last["terminated"]

    def require_writable(self, path: Path) -> None:
        """Raises if `path` cannot be written, or if its kind of file cannot hold these transitions."""
        suffix, is_minari = path.suffix.lower(), minari_sets.NAME.fullmatch(path.name)
        if suffix not in (".npz", *TABLES) and not is_minari:
            raise UserError(
                f"--trajectories {path} should end in .npz, .csv or .parquet, "
                "or in a version such as -v0 for a Minari dataset."
            )
        if self.layout.players and suffix != ".npz":
            raise UserError(f"--trajectories {path}: a team's steps can be saved only as .npz.")
        if (
            suffix in TABLES
            and (width := self.spaces.obs.low.size // (self.env.frame_stack or 1)) > MOST_COLUMNS
        ):
            raise UserError(
                f"--trajectories {path}: an observation has {width:,} numbers, and the limit for a table is "
                f"{MOST_COLUMNS:,}. Use .npz."
            )
        if is_minari:
            minari_sets.require_minari()
        try:
            if path.is_dir() or (is_minari and path.exists()):
                raise UserError(f"--trajectories {path} exists already. Choose a new name.")
            folder = next(each for each in path.absolute().parents if each.exists())
            with tempfile.TemporaryDirectory(dir=folder) as trial:
                Path(trial, f".partial-{path.name}").touch()
        except OSError as error:
            raise UserError(f"--trajectories {path} cannot be written ({error.strerror}).") from None

    def save(self, path: Path, warn: Callable[[str], None]) -> None:
        """Saves the transitions, grouped by episode and in order."""
        order = np.argsort(self._columns()["episode"], kind="stable")
        arrays, recorded = self._in_env_spaces({name: each[order] for name, each in self._columns().items()})
        if recorded and minari_sets.NAME.fullmatch(path.name):
            minari_sets.write_minari(path, arrays, recorded)
        elif (suffix := path.suffix.lower()) in TABLES:
            from rlrun.data.tables import write_table

            with replacing(path) as partial:
                write_table(partial, suffix, arrays)
        else:
            with replacing(path) as partial:
                write_npz(partial, arrays, recorded)
        if self.missed:
            warn(
                f"{path.name} has only the first {self.count:,} of {self.count + self.missed:,} transitions. "
                f"The limit is {MOST_BYTES / 1e9:g} GB."
            )

    def _in_env_spaces(self, columns: dict[str, Array]) -> tuple[dict[str, Array], Recorded | None]:
        """Converts the rows to an array for each leaf. A team keeps a row for each player."""
        if self.layout.players or not self.count:
            return columns, None
        converter = fitting.frame_converter(self.spaces, self.env.frame_stack or 1)
        leaves = {
            "obs": fitting.in_env_spaces(converter, columns["obs"], columns.get("mask")),
            "action": fitting.actions_in_env_spaces(converter, columns["action"]),
            "next_obs": fitting.in_env_spaces(converter, columns["next_obs"], columns.get("next_mask")),
        }
        arrays: dict[str, Array] = {}
        for kind in (kind for kind in columns if not kind.endswith("mask")):
            arrays |= {
                array_name(kind, name): each for name, each in leaves.get(kind, {"": columns[kind]}).items()
            }
        obs_space = _only(converter.env_obs_space, converter.observations.leaves)
        return arrays, Recorded(obs_space, converter.env_action_space, self.env.frame_skip)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"rows": self._columns()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict({name: value for name, value in state.items() if name != "rows"})
        if "mask" not in state.get("rows", ["mask"]):  # the run began without recording its masks
            self.rows = self.rows[[name for name in self.rows.dtype.names or () if not name.endswith("mask")]]
        require_alike({"rows": self._columns()}, {"rows": state.get("rows")})
        for name, column in self._columns().items():
            column[:] = state["rows"][name]

    def _columns(self) -> dict[str, Array]:
        return {name: self.rows[name][: self.count] for name in self.rows.dtype.names or ()}


def _only(space: Space[Any], used: Any, path: Keys = ()) -> Any:
    """The space without the leaves that the agent did not see. A Tuple that loses one becomes a Dict."""
    if not is_composite(space):
        return space if name_of(path) in used else None
    inner = [(key, _only(child, used, (*path, key))) for key, child in children(space)]
    kept = [(str(key), child) for key, child in inner if child is not None]
    if isinstance(space, spaces.Tuple) and len(kept) == len(inner):
        return spaces.Tuple(child for _, child in kept)
    return spaces.Dict(kept) if kept else None
