"""Harder tests than random play for a board game's policy. They are played on PettingZoo's own games."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pettingzoo

Policy = Callable[[Any], Any]


def lines_lost(policy: Policy) -> int:
    """How many of all the lines of tic-tac-toe that an opponent could play, from either seat, beat it."""

    def lost(game: Any, seat: str) -> int:
        if any(game.terminations.values()):
            return int(game.rewards[seat] < 0)
        obs = game.observe(game.agent_selection)
        moves = [policy(obs)] if game.agent_selection == seat else np.flatnonzero(obs["action_mask"])
        return sum(lost(_after(game, move), seat) for move in moves)

    (game := pettingzoo.make("aec", "classic/tictactoe-v3").unwrapped).reset()
    return sum(lost(game, seat) for seat in game.possible_agents)


def _after(game: Any, move: int) -> Any:
    shared = {id(spaces): spaces for spaces in (game.action_spaces, game.observation_spaces)}  # slow to copy
    (game := copy.deepcopy(game, shared)).step(int(move))
    return game


def two_ply(obs: Any, rng: np.random.Generator) -> int:
    """A Connect Four move that wins, or else one that lets no reply win. Ties break at random."""
    board = obs["observation"][..., 0] - obs["observation"][..., 1]

    def value(move: int) -> int:
        if _has_four(after := _dropped(board, move, 1), 1):
            return 1
        return -any(_has_four(_dropped(after, reply, -1), -1) for reply in np.flatnonzero(after[0] == 0))

    moves = np.flatnonzero(obs["action_mask"])
    values = np.array([value(move) for move in moves])
    return int(rng.choice(moves[values == values.max()]))


def _dropped(board: Any, column: int, mark: int) -> Any:
    board = board.copy()
    board[np.flatnonzero(board[:, column] == 0)[-1], column] = mark
    return board


def _has_four(board: Any, mark: int) -> bool:
    # A bit for each cell, in rows of 8, so that no line runs round an edge.
    bits = int.from_bytes(np.packbits(board == mark, axis=1).tobytes())
    return any(bits & bits >> step & bits >> 2 * step & bits >> 3 * step for step in (1, 7, 8, 9))


def at_random(obs: Any, rng: np.random.Generator) -> int:
    return int(rng.choice(np.flatnonzero(obs["action_mask"])))


def share_won(
    policy: Policy, opponent: Callable[[Any, np.random.Generator], int], games: int = 1000
) -> float:
    """The share of Connect Four games won, with seats alternating."""
    game, rng, wins = pettingzoo.make("aec", "classic/connect_four-v3").unwrapped, np.random.default_rng(0), 0
    for index in range(games):
        game.reset()
        seat = game.possible_agents[index % 2]
        while not any(game.terminations.values()):
            obs = game.observe(game.agent_selection)
            game.step(int(policy(obs)) if game.agent_selection == seat else opponent(obs, rng))
        wins += game.rewards[seat] > 0
    return wins / games


def figures(preset: str, policy: Policy, score: dict[str, Any]) -> dict[str, float]:
    """The figures for a row of the results. `score` is the run's final evaluation."""
    if preset.endswith("tictactoe"):
        return {"lost to random play": score["metrics"]["losses"], "lines lost": lines_lost(policy)}
    if preset.endswith("connect_four"):
        opponents = {"won against random play": at_random, "won against two-ply search": two_ply}
        return {name: share_won(policy, opponent) for name, opponent in opponents.items()}
    return {}
