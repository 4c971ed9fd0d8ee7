"""Our board games against PettingZoo's, move by move."""

import numpy as np
import pettingzoo
import pytest

from benchmarks.results.boards import lines_lost, two_ply
from rlrun.envs.builtin.boards import BoardSpec
from rlrun.envs.turns import OVER
from tests.envs.specs import spec_from

FIRST = np.array([0])


def pair(board):
    ours = BoardSpec(num_envs=1, board=board).make(1, "eval").games
    return ours, spec_from("pettingzoo", id=f"classic/{board}-v3").make(1, "eval").games


@pytest.mark.parametrize("board", ["tictactoe", "connect_four"])
def test_random_games_are_pettingzoos(board):
    (ours, theirs), rng, results = pair(board), np.random.default_rng(0), set()
    assert ours.seats == theirs.seats
    assert str(ours.converter.stored()) == str(theirs.converter.stored())
    for _ in range(60):
        for games in ours, theirs:
            games.start(FIRST, FIRST)
        while ours.to_move[0] != OVER:
            for seat in FIRST, FIRST + 1:
                assert ours.observe(FIRST, seat).tobytes() == theirs.observe(FIRST, seat).tobytes()
            move = rng.choice(np.flatnonzero(ours.observe(FIRST, ours.to_move)["mask"][0]), 1)
            for games in ours, theirs:
                games.move(FIRST, move)
            for name in "to_move", "returns", "terminated":
                assert getattr(ours, name).tolist() == getattr(theirs, name).tolist()
        results.add(ours.returns[0, 0])
    assert results >= {1, -1}


@pytest.mark.parametrize(
    ("board", "moves", "returns"),
    [
        ("tictactoe", "048176253", [0, 0]),
        ("tictactoe", "00", [0, -1]),  # illegal
        ("connect_four", "0000000", [-1, 0]),
        ("connect_four", "010110100101232332322323454554544545666666", [0, 0]),
        ("connect_four", "5066001", None),  # no line runs round the edge
    ],
)
def test_rarer_ends(board, moves, returns):
    for games in pair(board):
        games.start(FIRST, FIRST)
        for move in moves:
            assert games.to_move[0] != OVER
            games.move(FIRST, np.array([int(move)]))
        assert (games.returns[0].tolist() if games.to_move[0] == OVER else None) == returns


@pytest.mark.parametrize(("moves", "chosen"), [("010101", {0}), ("01010", {0}), ("3", set(range(7)))])
def test_two_ply_search_wins_or_else_blocks_or_else_plays_anything(moves, chosen):
    (game := pettingzoo.make("aec", "classic/connect_four-v3")).reset()
    for move in moves:
        game.step(int(move))
    rng = np.random.default_rng(0)
    assert {two_ply(game.last()[0], rng) for _ in range(50)} == chosen


def test_a_weak_player_loses_lines():
    assert lines_lost(lambda obs: obs["action_mask"].argmax()) > 100
