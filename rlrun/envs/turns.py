"""Turn-based games, as one seat sees them.

The agent has one seat in each game, and opponents have the others. Its step runs from its move to its next
turn, or to the game's end, with every reward in between. So any agent can learn here as it does alone.
The price is that a game against the latest policy teaches only one seat's moves.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.compiler.structs import Indices, Matrix, Struct
from rlrun.envs.base import OutsideEnvs, Step
from rlrun.envs.convert.converter import Converter
from rlrun.state import Stateful

OVER = -1  # in place of the seat whose turn it is


class GameKernels(Struct):
    """The methods of `Games`, for kernels to call. An action is one choice, and an observation one row."""

    start: Callable[[Indices, Indices], None]
    move: Callable[[Indices, Indices], None]
    observe: Callable[[Indices, Indices, Matrix], None]


class Games(Stateful):
    """A batch of turn-based games. Each method acts on those whose indices are in `games`."""

    fps: float = 2  # moves in a second of video

    def __init__(self, seats: Sequence[str], converter: Converter, count: int) -> None:
        self.seats, self.converter, self.count = tuple(seats), converter, count
        self.to_move = np.full(count, OVER)  # the seat whose turn it is
        self.returns = np.zeros((count, len(seats)))
        self.terminated = np.zeros((count, len(seats)), np.bool_)  # out of the game, and not by a time limit

    def start(self, games: Array, seeds: Array) -> None:
        raise NotImplementedError

    def move(self, games: Array, actions: Array) -> None:
        """Plays an action in each of these games, for the seat whose turn it is."""
        raise NotImplementedError

    def observe(self, games: Array, seats: Array) -> Array:
        """What one seat sees of each game. Where it has no move to make, its mask allows everything."""
        raise NotImplementedError

    def kernels(self) -> GameKernels | None:
        """The games' methods as kernels, or None if the games are not compiled."""
        return None

    def render(self, game: int) -> Array | None:
        raise NotImplementedError

    def close(self) -> None:
        pass


class Opponents(Stateful):
    """The players in every seat but the agent's."""

    opening = 0  # how many of a game's first moves are random, even the agent's

    def seed(self, seeds: Sequence[int]) -> None:
        """Resets the opponents, with a seed for each game."""
        raise NotImplementedError

    def begin(self, games: Array) -> None:
        raise NotImplementedError

    def act(self, obs: Array, games: Array, seats: Array, at_random: Array) -> Array:
        raise NotImplementedError


class SeatedEnvs(OutsideEnvs):
    """Turn-based games as environments for the agent's seat.

    The agent's first seat is the seed modulo the number of seats. It moves on one seat after each game.
    """

    opponents: Opponents
    # The games are loaded last, so that all else has been restored even if they cannot be.
    stored = {
        "opponents": "opponents",
        "noise": "noise",
        "seat": "own",
        "moves": "moves",
        "counted": "counted",
        "paid": "paid",
        "games": "games",
    }

    def __init__(self, games: Games, limit: int, filmed: bool) -> None:
        super().__init__(games.converter, games.count)
        self.games, self.limit, self.filmed = games, limit, filmed
        self.turns, self.fps = games.seats, games.fps
        self.everyone = np.arange(self.count)
        self.own = np.zeros(self.count, np.int64)  # the agent's seat
        self.moves = np.zeros(self.count, np.int64)  # the moves in each game, by all seats
        # How many of those moves, and how much of the agent's return, earlier steps have already reported.
        self.counted, self.paid = np.zeros(self.count, np.int64), np.zeros(self.count)
        self.frames: list[Array] = []

    def reset(self, seeds: Sequence[int]) -> Array:
        self.noise, self.own[:] = Noise(seeds), np.array(seeds) % len(self.turns)
        self.opponents.seed(seeds)
        self._begin(self.everyone)
        return self.games.observe(self.everyone, self.own)

    def step(self, actions: Array, active: Array) -> Step:
        games, own = self.games, self.own
        # A game can end before the agent's first turn. This step then only tells how it ended.
        moving = np.flatnonzero(active & ~self._ended())
        self.frames.clear()
        self._move(moving, actions[moving])
        self._reply(moving)
        ended, returns = active & self._ended(), games.returns[self.everyone, own]
        terminated = ended & games.terminated[self.everyone, own]
        reward, moves = (returns - self.paid) * active, (self.moves - self.counted) * active
        self.paid[active], self.counted[active] = returns[active], self.moves[active]
        obs = games.observe(self.everyone, own)
        return Step(obs, reward, terminated, ended & ~terminated, ended, active, moves=moves)

    def restart(self, step: Step) -> Array:
        ended, obs = np.flatnonzero(step.ended), step.obs.copy()
        self.own[ended] = (self.own[ended] + 1) % len(self.turns)
        self._begin(ended)
        obs[ended] = self.games.observe(ended, self.own[ended])
        return obs

    def _begin(self, games: Array) -> None:
        self.noise.rows = games
        self.games.start(games, (self.noise.uniform()[:, 0] * 2**31).astype(np.int64))
        self.noise.rows = self.everyone
        self.moves[games] = self.counted[games] = self.paid[games] = 0
        self.opponents.begin(games)
        self.frames.clear()
        self._reply(games)

    def _reply(self, games: Array) -> None:
        """Plays the opponents' moves until it is the agent's turn, or to the end if the agent is out."""
        while True:
            seats, in_opening = self.games.to_move[games], self.moves[games] < self.opponents.opening
            theirs = ((seats != self.own[games]) | in_opening) & ~self._ended()[games]
            games, seats = games[theirs], seats[theirs]
            if not len(games):
                return
            if self.filmed and (frame := self.render(0)) is not None:
                self.frames.append(frame)
            self._move(
                games, self.opponents.act(self.games.observe(games, seats), games, seats, in_opening[theirs])
            )

    def _move(self, games: Array, actions: Array) -> None:
        self.games.move(games, actions)
        self.moves[games] += 1

    def _ended(self) -> Array:
        return (self.games.to_move == OVER) | (self.moves >= self.limit)

    def metrics(self, index: int) -> dict[str, float]:
        return self._outcome(self.own[index], *self.games.returns[index].tolist())

    def metrics_of(self, states: Array) -> list[dict[str, float]]:
        outcome = functools.cache(self._outcome)  # there are few, and very many games
        return [outcome(*row) for row in states.view(np.float64).tolist()]

    def _outcome(self, place: float, *returns: float) -> dict[str, float]:
        """A game's metrics.

        The agent wins with a return above every other seat's, and loses with one below any.
        """
        others = list(returns)
        own, seat = others.pop(int(place)), self.turns[int(place)]
        wins, draws, losses = float(own > max(others)), float(own == max(others)), float(own < max(others))
        return {
            "wins": wins,
            "draws": draws,
            "losses": losses,
            "points": sum((own > other) + (own == other) / 2 for other in others) / len(others),
            f"players/{seat}/wins": wins,
            f"players/{seat}/draws": draws,
            f"players/{seat}/losses": losses,
        }

    def render(self, index: int) -> Array | None:
        return self.games.render(index)

    def frames_between(self) -> list[Array]:
        return self.frames

    def close(self) -> None:
        self.games.close()
