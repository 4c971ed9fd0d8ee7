"""Our board games as environments, with the seats, spaces and observations of PettingZoo's."""

import functools
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from numba import types

from rlrun.compiler.jit import Array
from rlrun.compiler.structs import Indices, Masks, Matrix, Struct, method
from rlrun.envs.convert.actions import ActionForm, Actions
from rlrun.envs.convert.converter import ALONE, Converter, Player
from rlrun.envs.convert.masks import MASK
from rlrun.envs.convert.observations import Observations
from rlrun.envs.gym import guess
from rlrun.envs.spec import EnvSpec, Purpose
from rlrun.envs.turns import OVER, GameKernels, Games, SeatedEnvs
from rlrun.games import boards
from rlrun.games.boards import Rules

BOARDS = {
    "tictactoe": (boards.TICTACTOE, ("player_1", "player_2")),
    "connect_four": (boards.CONNECT_FOUR, ("player_0", "player_1")),
}


@dataclass(frozen=True, kw_only=True)
class BoardSpec(EnvSpec):
    board: Literal["tictactoe", "connect_four"]

    def filled_in(self) -> Self:
        self.refuse_frames("a step of a board game is one move", ("frame_skip", "frame_stack"))
        return replace(self, frame_stack=1)

    @property
    def small_images_get_small_kernels(self) -> bool:
        return True

    @property
    def eval_width(self) -> int:
        return 1024

    def action_at(self, x: int, y: int) -> int | None:
        return boards.action_at(BOARDS[self.board][0], x, y)

    def make(self, count: int, purpose: Purpose) -> SeatedEnvs:
        return SeatedEnvs(BoardGames(*BOARDS[self.board], count), self.limit, purpose == "video")


@functools.cache
def _converter(rules: Rules) -> Converter:
    planes, legal = (rules.rows, rules.columns, 2), (rules.actions,)
    space = Dict({MASK: Box(0, 1, legal, np.int8), "observation": Box(0, 1, planes, np.int8)})
    observations = Observations(space, guess.read(space, [], "auto", "auto", ()), mask=rules.actions)
    actions = Actions(Discrete(rules.actions), ActionForm("parts"))
    return Converter({ALONE: Player(observations, actions)}, "observation")


class BoardGames(Struct, Games):
    rules: Rules
    boards: Annotated[Array, types.int8[:, :, ::1]]
    to_move: Indices
    returns: Annotated[Array, types.float64[:, ::1]]
    terminated: Masks
    stored = {"boards": "boards", "to_move": "to_move", "returns": "returns", "terminated": "terminated"}

    def __init__(self, rules: Rules, seats: tuple[str, ...], count: int) -> None:
        super().__init__(seats, _converter(rules), count)
        self.rules, self.boards = rules, np.zeros((count, rules.rows, rules.columns), np.int8)
        self.drawn = [np.zeros_like(self.boards[0])] * 2  # the last two boards that were drawn

    @method
    def start(self, games: Indices, seeds: Indices) -> None:
        for game in games:
            self.boards[game].fill(0)
            self.to_move[game] = 0
            for seat in range(2):
                self.returns[game, seat], self.terminated[game, seat] = 0, False

    @method
    def play(self, games: Indices, actions: Indices) -> None:
        """Plays one move in each game.

        A win pays 1 and costs the opponent 1. An illegal move costs 1, and ends the game.
        """
        for k, game in enumerate(games):
            seat = self.to_move[game]
            outcome = boards.place(self.boards[game], self.rules, seat, actions[k])
            self.to_move[game] = 1 - seat if outcome == boards.GOES_ON else OVER
            self.terminated[game, 0] = self.terminated[game, 1] = outcome != boards.GOES_ON
            if outcome == boards.WON:
                self.returns[game, seat], self.returns[game, 1 - seat] = 1, -1
            elif outcome == boards.ILLEGAL:
                self.returns[game, seat] = -1

    @method
    def look(self, games: Indices, seats: Indices, rows: Matrix) -> None:
        """Writes each seat's observation as a row.

        A row holds `action_mask`, then two flags for each cell (the seat's mark, the opponent's mark), then
        the mask for the agent.
        """
        for k, game in enumerate(games):
            cells, seat, row = self.boards[game].reshape(-1), seats[k], rows[k]
            actions, has_turn = len(row) // 2 - len(cells), self.to_move[game] == seat
            for cell in range(len(cells)):
                row[actions + 2 * cell], row[actions + 2 * cell + 1] = (
                    cells[cell] == seat + 1,
                    cells[cell] == 2 - seat,
                )
            for action in range(actions):  # where marks fall, the top row tells which columns have room
                row[action] = has_turn and cells[action] == 0
                row[len(row) - actions + action] = cells[action] == 0 or not has_turn

    def move(self, games: Array, actions: Array) -> None:
        self.play(games, actions.astype(np.int64))

    def observe(self, games: Array, seats: Array) -> Array:
        obs = np.empty((len(games), 1), self.converter.layout.dtype)
        self.look(games, seats, obs.view(np.float32))
        return obs[:, 0]

    def kernels(self) -> GameKernels:
        return GameKernels(start=self.start, move=self.play, observe=self.look)

    def render(self, game: int) -> Array:
        board = self.boards[game].copy()
        if not np.array_equal(board, self.drawn[1]):
            self.drawn = [self.drawn[1], board]
        return boards.draw(board, self.drawn[0])
