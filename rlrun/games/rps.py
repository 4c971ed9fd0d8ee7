"""Rock-paper-scissors for three. Seat 0 is the learner's."""

import numpy as np

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import uniform

MOVES = ("rock", "paper", "scissors")
SEATS, WINDOW, FEATURES = 3, 10, 12
DRAWN = -1  # in place of a move: the seat draws one from its mix

STATE = np.dtype(
    [
        ("rounds", np.int64),
        ("totals", np.int64, (SEATS, len(MOVES))),  # times that each seat has made each move
        ("recent", np.int64, (WINDOW, SEATS)),  # a ring of the latest rounds
    ]
)


@kernel
def points(moves: Array) -> Array:
    """Scores a round: a point for each seat whose move beats another's.

    If all three differ, each gets one.
    """
    won = np.zeros(SEATS)
    for seat in range(SEATS):
        for other in moves:
            if moves[seat] == (other + 1) % 3:
                won[seat] = 1
    return won


@kernel
def _round(table: Record, rng: Record, moves: Array, mixes: Array, collusion: float) -> Array:
    """Plays one round.

    With probability `collusion`, seat 2 sees the move of seat 1 and plays to lose to it.
    """
    for seat in range(SEATS):
        if moves[seat] == DRAWN:
            draw = uniform(rng, 0.0, 1.0)
            moves[seat] = (draw >= mixes[seat, 0]) + (draw >= mixes[seat, 0] + mixes[seat, 1])
        if not 0 <= moves[seat] < len(MOVES):
            raise ValueError("There is no such move.")
    if uniform(rng, 0.0, 1.0) < collusion:
        moves[2] = (moves[1] + 2) % 3
    for seat in range(SEATS):
        table.totals[seat, moves[seat]] += 1
        table.recent[table.rounds % WINDOW, seat] = moves[seat]
    table.rounds += 1
    return points(moves)


@kernel
def begin(tables: Array, streams: Array, chosen: Array, mixes: Array, collusion: float) -> None:
    """Fills the window with rounds that count for nothing, in which policies play at random."""
    for i in range(len(tables)):
        if chosen[i]:
            tables[i].rounds = tables[i].totals[:] = 0
            for _ in range(WINDOW):
                _round(tables[i], streams[i], np.full(SEATS, DRAWN), mixes, collusion)


@kernel
def play(tables: Array, streams: Array, active: Array, moves: Array, mixes: Array, collusion: float) -> Array:
    """Plays a round at each active table, filling in the DRAWN `moves`. Returns (tables, seats) points."""
    won = np.zeros((len(tables), SEATS))
    for i in range(len(tables)):
        if active[i]:
            won[i] = _round(tables[i], streams[i], moves[i], mixes, collusion)
    return won


@kernel
def observe(tables: Array, seat: int) -> Array:
    """A seat's observations: how often each other seat made each move, in all rounds and in the window."""
    obs = np.zeros((len(tables), SEATS - 1, 2, len(MOVES)), np.float32)
    for i in range(len(tables)):
        for place in range(SEATS - 1):
            other = place + (place >= seat)
            for move in range(len(MOVES)):
                obs[i, place, 0, move] = tables[i].totals[other, move] / tables[i].rounds
                obs[i, place, 1, move] = (tables[i].recent[:, other] == move).sum() / WINDOW
    return obs.reshape(len(tables), FEATURES)
