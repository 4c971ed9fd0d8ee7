"""Lets a person play a turn-based game against a policy."""

from collections.abc import Sequence

import numpy as np
import pygame

from rlrun.agents.base import Policy
from rlrun.agents.selfplay import PolicyOpponents
from rlrun.cli.viewing import Player
from rlrun.compiler.jit import Array
from rlrun.envs.base import Envs
from rlrun.envs.statistics import Episode
from rlrun.errors import UserError
from rlrun.training.building.check import Config
from rlrun.training.building.sections import env_label
from rlrun.training.evaluation import capped_envs, episode_seeds

ENTER = pygame.K_RETURN, pygame.K_KP_ENTER


class Challenger(Player):
    """A person who moves by clicking, or by typing the move's number, counted from 1.

    The person takes the next seat in each new game.
    """

    def __init__(self, policy: Policy, config: Config) -> None:
        self.config, self.setup, self.typed = config, config.setup, ""
        self.spec = config.env
        self.early: list[pygame.event.Event] = []
        if self.setup.seats == 1 or not self.setup.discrete:
            raise UserError(
                "--against is for a turn-based game in which a move is one choice, "
                f"and {env_label(config.run.env)} is not one."
            )
        self.title, self.seed = f"you against {config.run.name}", config.run.eval.seed
        self.opponents = PolicyOpponents([policy], self.setup.seats, config.run.eval.deterministic)

    def make_envs(self) -> Envs:
        return capped_envs(self.config, 1, "video", self.opponents)

    def hint(self) -> str:
        click = "Click or " * (self.config.env.action_at(0, 0) is not None)
        return f"{click}1-{self.setup.action_size}{', Enter' * (self.setup.action_size > 9)}: move"

    def begin(self, episode: int) -> int:
        return episode_seeds(self.config, "play", episode + 1)[0][-1]

    def is_ready(self, events: Sequence[pygame.event.Event]) -> bool:
        self.early = list(events)  # the board is already showing, so these events count as moves
        return True

    def pause(self, envs: Envs) -> float:
        return 0.02

    def act(self, obs: Array, events: Sequence[pygame.event.Event]) -> Array | None:
        legal = self.setup.allowed(np.zeros((1, self.setup.action_size)), obs)[0] == 0
        events, self.early = [*self.early, *events], []
        for event in events:
            if (action := self._meant_by(event)) is not None and 0 <= action < len(legal) and legal[action]:
                return np.array([action])
        return None

    def _meant_by(self, event: pygame.event.Event) -> int | None:
        if event.type == pygame.MOUSEBUTTONDOWN:
            return self.config.env.action_at(*event.pos)
        if event.type != pygame.KEYDOWN:
            return None
        if event.unicode.isdecimal():
            self.typed += event.unicode
        elif event.key not in ENTER:
            self.typed = ""
        if not self.typed or (self.setup.action_size > 9 and event.key not in ENTER):
            return None
        number, self.typed = int(self.typed), ""
        return number - 1

    def status(self, score: float, ended: Episode | None) -> str:
        if ended is None:
            return f"Your move  {self.typed}"
        return "You win" if ended.metrics["wins"] else "You lose" if ended.metrics["losses"] else "A draw"
