"""Several players: one more axis of the batch, after the environments'."""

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
    """An observation with a row for each player. The action space is then that of one player.

    A row begins with `common` numbers that are the same for all, and that tell the task's whole state. It
    ends with `mask` flags, which say the actions that the player may take: with none, it is out of play.
    Either part may be empty. If a row holds images, `segments` says how it begins, each as a layout's `Part`.
    """

    def __init__(
        self,
        players: Sequence[str],
        width: int,
        common: int = 0,
        mask: int = 0,
        segments: Sequence[Any] = (),
        dtype: Any = np.float32,
    ) -> None:
        largest = float(np.finfo(np.float32).max)
        super().__init__(-largest, largest, (len(players), width), dtype)
        self.players, self.width, self.common, self.mask = list(players), width, common, mask
        self.segments = tuple(map(tuple, segments))

    @property
    def state_size(self) -> int:
        return self.common or len(self.players) * self.width

    def state(self, obs: Values) -> Values:
        """(batch, state_size): what is known of the whole task. With no common part, that is every row."""
        return obs[:, 0, : self.common] if self.common else obs.reshape(len(obs), -1)

    def stacked_columns(self, depth: int) -> Array:
        """Those that a stack keeps of a player's latest rows, laid side by side."""
        places = np.arange(depth * self.width).reshape(depth, -1)
        common, own, mask = np.split(places, [self.common, self.width - self.mask], axis=1)
        return np.concatenate([common.ravel(), own.ravel(), mask[-1]])

    def rows_with_ids(self, obs: Array) -> Array:
        """(batch x players, players + width): each row after a one-hot of whose it is."""
        count = len(self.players)
        rows = np.empty((len(obs), count, count + self.width), self.dtype)
        rows[:, :, :count], rows[:, :, count:] = np.eye(count), obs
        return rows.reshape(len(obs) * count, -1)


def only_present(rows: Array, present: Array) -> Array:
    """Blanks the rows of the absent, and makes sure that no other is all zeros. `is_present` then tells."""
    rows = rows * present[..., None]
    rows[present & ~rows.any(axis=-1), 0] = TRACE
    return rows


def is_present(rows: Values) -> Values:
    return (rows != 0).any(-1)


def players_axis(obs_space: Space[Any]) -> tuple[int, ...]:
    """What stands between the batch's axis and an action's own."""
    return (len(obs_space.players),) if isinstance(obs_space, MultiAgentSpace) else ()


def returns_by_player(players: Sequence[str], returns: Array) -> dict[str, float]:
    """As an episode's metrics, which gives each player a curve."""
    return {
        f"players/{name}": episode_return
        for name, episode_return in zip(players, returns.tolist(), strict=True)
    }
