"""Runs a game of the original PLE package, headless and apart from any other in the process."""

import contextlib
import io
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pygame

from rlrun.arguments import built
from rlrun.compiler.jit import Array
from rlrun.envs.ple import repairs
from rlrun.envs.ple.conventions import refuse_unknown_rewards
from rlrun.errors import UserError

_ONE_AT_A_TIME = threading.RLock()
_ABSENT = object()


def import_ple(wanted_by: str) -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it complains that Doom is missing
            import ple.games
    except ImportError as error:
        raise UserError(
            f"{wanted_by} needs the original `ple` package ({error}), which is not on PyPI. "
            "Install it from github.com/ntasfi/PyGame-Learning-Environment."
        ) from None
    return ple


@dataclass(frozen=True)
class Recipe:
    """How to build a game and its runner."""

    game: Callable[..., Any]
    options: Mapping[str, Any]
    rewards: Mapping[str, float]
    fps: int = 30
    frame_skip: int = 1
    num_steps: int = 1
    legacy: bool = False


class Desk:
    """A screen and a key queue of a game's own. pygame has one of each for the whole process."""

    def __init__(self) -> None:
        self.screen = pygame.Surface((1, 1))
        self.events: list[pygame.event.Event] = []
        self._stand_ins = [
            (vars(pygame.display), "set_mode", self._set_mode),
            (vars(pygame.display), "get_surface", lambda: self.screen),
            (vars(pygame.event), "post", self.events.append),
            (vars(pygame.event), "get", self._take_events),
            (vars(pygame.event), "poll", self._take_event),
            (vars(np), "int", int),  # an alias that NumPy has dropped, and RaycastMaze uses
        ]

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """A context in which a game's calls to pygame's display and event queue come to this desk."""
        with _ONE_AT_A_TIME:
            _start_display()
            before = [names.get(name, _ABSENT) for names, name, _ in self._stand_ins]
            for names, name, stand_in in self._stand_ins:
                names[name] = stand_in
            try:
                yield
            finally:
                for (names, name, _), value in zip(self._stand_ins, before, strict=True):
                    if value is _ABSENT:
                        del names[name]
                    else:
                        names[name] = value

    def canvas(self) -> Array:
        width, height = self.screen.get_size()
        pixels: Any = self.screen.get_buffer()
        return np.frombuffer(pixels, np.uint32).reshape(height, width).copy()

    def _set_mode(self, size: tuple[int, int], *_: Any, **__: Any) -> pygame.Surface:
        self.screen = pygame.Surface(size, 0, 32, (0xFF0000, 0xFF00, 0xFF, 0))  # laid out as our canvases are
        return self.screen

    def _take_events(self, eventtype: Any = None, *_: Any, **__: Any) -> list[pygame.event.Event]:
        taken = [event for event in self.events if eventtype is None or event.type in np.ravel(eventtype)]
        self.events[:] = [event for event in self.events if event not in taken]
        return taken

    def _take_event(self) -> pygame.event.Event:
        return self.events.pop(0) if self.events else pygame.event.Event(pygame.NOEVENT)


def _start_display() -> None:
    """Opens a hidden display, which games need because they convert their images to its format."""
    if pygame.display.get_surface() is not None:
        return
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    start_video("dummy")
    pygame.display.set_mode((1, 1), pygame.HIDDEN)


def start_video(driver: str) -> None:
    """Starts SDL's video with `driver`, then restores SDL_VIDEODRIVER, since another may be wanted later."""
    chosen = os.environ.get("SDL_VIDEODRIVER")
    os.environ["SDL_VIDEODRIVER"] = driver
    try:
        pygame.display.init()
    finally:
        del os.environ["SDL_VIDEODRIVER"]
        if chosen is not None:
            os.environ["SDL_VIDEODRIVER"] = chosen


class Original:
    """A newly built game, at the start of its first episode."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        from ple import PLE

        self.recipe, self.desk = recipe, Desk()
        with self.desk.in_use():
            self.game = recipe.game(**built(recipe.options))
            _check(self.game, recipe)
            self.repairs = repairs.for_game(self.game)
            self.runner = PLE(
                self.game, recipe.fps, recipe.frame_skip, recipe.num_steps, dict(recipe.rewards), rng=seed
            )
        self.keys = self.runner.getActionSet()  # the no-op is last
        if not recipe.legacy:  # a newly built game can start differently from a reset one, as Pong does
            self.restart(seed)

    def restart(self, seed: int) -> None:
        self.runner.rng.seed(seed)  # in place, since the game's parts hold on to it
        self.desk.events.clear()
        with self.desk.in_use():
            self.runner.reset_game()
            if not self.recipe.legacy:
                self.repairs.after_reset()

    def press(self, action: int) -> tuple[float, bool]:
        """Returns the reward, and whether the game is over. An action beyond the game's own is the no-op."""
        with self.desk.in_use():
            reward = self.runner.act(self.keys[min(action, len(self.keys) - 1)])
            return float(reward), bool(self.runner.game_over())

    def idle(self) -> None:
        """Runs one frame with no key, even if the game is over."""
        with self.desk.in_use():
            self.game.step(1000 / self.recipe.fps)

    def state(self) -> Any:
        with self.desk.in_use():
            return self.repairs.state()


def _check(game: Any, recipe: Recipe) -> None:
    refuse_unknown_rewards(recipe.rewards, game.rewards)
    if game.allowed_fps not in (None, recipe.fps):
        raise UserError(f"env.fps={recipe.fps}: this game runs only at env.fps={game.allowed_fps}.")
