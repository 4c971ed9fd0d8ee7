"""Tasks with several players, whose batches have an axis of players after the axis of environments."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from gymnasium.spaces import Box, Space

from rlrun.compiler.jit import Array

Values = TypeVar("Values", bound=Any)  # an array or a tensor

# What became of a player in a step.
ABSENT, PLAYS_ON, TERMINATED, TRUNCATED = range(4)
TRACE = 1e-20  # too small for a network to notice


class MultiAgentSpace(Box):
    """An observation space with a row for each player. The action space is then that of one player.

    A row begins with `common` numbers that are the same for all players, and give the task's whole state. It
    ends with `mask` flags for the actions that the player may take; a player with no flag set is out of play.
    Either part may be empty. If a row holds images, `segments` lists the parts that begin it, each as a
    layout's `Part`. Before the mask come `for_critic` numbers, which are the environment's own state. They
    are there only for an agent with a central critic.
    """

    def __init__(
        self,
        players: Sequence[str],
        width: int,
        common: int = 0,
        mask: int = 0,
        segments: Sequence[Any] = (),
        dtype: Any = np.float32,
        for_critic: int = 0,
    ) -> None:
        largest = float(np.finfo(np.float32).max)
        super().__init__(-largest, largest, (len(players), width), dtype)
        self.players, self.width, self.common, self.mask = list(players), width, common, mask
        self.segments, self.for_critic = tuple(map(tuple, segments)), for_critic
        self.seen = width - for_critic - mask  # the numbers that begin a row, and that its player sees

    @property
    def state_size(self) -> int:
        return self.common or len(self.players) * self.width

    def state(self, obs: Values) -> Values:
        """The global state, shaped (batch, state_size): the common part, or else all the rows joined."""
        return obs[:, 0, : self.common] if self.common else obs.reshape(len(obs), -1)

    def stacked_columns(self, depth: int) -> Array:
        """The columns that a frame stack keeps when a player's latest `depth` rows are joined."""
        places = np.arange(depth * self.width).reshape(depth, -1)
        *stacked, mask = np.split(places, [self.common, self.seen, self.width - self.mask], axis=1)
        return np.concatenate([*map(np.ravel, stacked), mask[-1]])

    def as_seen(self, rows: Array) -> Array:
        """The rows without the numbers that are for a critic."""
        return np.delete(rows, slice(self.seen, self.seen + self.for_critic), axis=-1)

    def rows_with_ids(self, obs: Array) -> Array:
        """Puts a one-hot player id before each player's row. Gives (batch x players, players + width)."""
        count = len(self.players)
        rows = np.empty((len(obs), count, count + obs.shape[2]), self.dtype)
        rows[:, :, :count], rows[:, :, count:] = np.eye(count), obs
        return rows.reshape(len(obs) * count, -1)


def only_present(rows: Array, present: Array) -> Array:
    """Zeroes the rows of absent players, and makes sure that no other row is all zeros, for `is_present`."""
    rows = rows * present[..., None]
    rows[present & ~rows.any(axis=-1), 0] = TRACE
    return rows


def is_present(rows: Values) -> Values:
    return (rows != 0).any(-1)


def players_axis(obs_space: Space[Any]) -> tuple[int, ...]:
    """The shape between the batch's axis and an action's own: (players,) for a team, and otherwise ()."""
    return (len(obs_space.players),) if isinstance(obs_space, MultiAgentSpace) else ()


def returns_by_player(players: Sequence[str], returns: Array) -> dict[str, float]:
    """Each player's return as an episode metric, named `players/NAME`."""
    return {
        f"players/{name}": episode_return
        for name, episode_return in zip(players, returns.tolist(), strict=True)
    }
