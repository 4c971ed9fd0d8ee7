"""Our board games as environments, with the seats, spaces and observations of PettingZoo's."""

import functools
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from rlrun.envs.gym import guess
from rlrun.envs.gym.actions import Actions
from rlrun.envs.gym.interface import MASK, Interface
from rlrun.envs.gym.observations import Observations
from rlrun.envs.spec import EnvSpec, Purpose
from rlrun.envs.turns import Games, SeatedEnvs
from rlrun.games import boards
from rlrun.jit import Array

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
def _interface(rules: boards.Rules) -> Interface:
    planes, legal = (rules.rows, rules.columns, 2), (rules.actions,)
    space = Dict({"observation": Box(0, 1, planes, np.int8), MASK: Box(0, 1, legal, np.int8)})
    observations = Observations(space, guess.read(space, [], "auto", "auto", ()), mask=rules.actions)
    return Interface(observations, Actions(Discrete(rules.actions), "parts"), "observation")


class BoardGames(Games):
    stored = {"boards": "boards", "to_move": "to_move", "returns": "returns", "terminated": "terminated"}

    def __init__(self, rules: boards.Rules, seats: tuple[str, ...], count: int) -> None:
        super().__init__(seats, _interface(rules), count)
        self.rules, self.boards = rules, np.zeros((count, rules.rows, rules.columns), np.int8)
        self.drawn = [np.zeros_like(self.boards[0])] * 2  # the last two boards that were

    def start(self, games: Array, seeds: Array) -> None:
        self.boards[games] = self.to_move[games] = self.returns[games] = self.terminated[games] = 0

    def move(self, games: Array, actions: Array) -> None:
        boards.move(self.boards, self.to_move, self.returns, self.rules, games, actions.astype(np.int64))
        self.terminated[games[self.to_move[games] == boards.OVER]] = True

    def observe(self, games: Array, seats: Array) -> Array:
        obs = np.empty(len(games), self.interface.observations.layout.dtype)
        planes, legal = obs["obs"]["observation"], obs["obs"][MASK]
        boards.observe(self.boards, self.to_move, games, seats, planes, legal)
        obs["mask"] = (legal > 0) | (self.to_move[games] != seats)[:, None]
        return obs

    def render(self, game: int) -> Array:
        board = self.boards[game].copy()
        if not np.array_equal(board, self.drawn[1]):
            self.drawn = [self.drawn[1], board]
        return boards.draw(board, self.drawn[0])
