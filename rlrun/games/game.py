"""The base class of games. A game is a dataclass of options, a state record, and kernels over that record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, Record
from rlrun.config.types import Int
from rlrun.games.screen import Camera, Screen

Side = Annotated[Int, Field(ge=16, le=2048)]  # a screen's width or height


def state_type(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """A game's state: its own fields, the running `score` (a reward is a change in it), and `over`.

    Sizes must not depend on options, so that one compiled game serves them all.
    """
    return np.dtype([*fields, ("score", np.float64), ("over", np.bool_)], align=True)


class View(NamedTuple):
    """An observation made from a game's raw numbers by the kernel `fill(raw, rules, out)`."""

    size: int
    fill: Callable[[Array, Record, Array], None]


@dataclass(frozen=True)
class Runner:
    """The settings for running a game, as opposed to the game's own options."""

    fps: int = 30
    legacy: bool = False  # keep the original's faults around resets and reward overrides
    rewards: Mapping[str, float] = field(default_factory=dict)  # overrides of the game's own


@dataclass(frozen=True)
class Game:
    """A compiled game. Subclass this as a frozen dataclass whose fields are the game's options.

    The kernels are static methods. In them `s` is one game's state, `r` its rules, and `rng` its random
    stream. Besides what `rules` returns, `r` has `fps`, `legacy`, `noop` (the last action) and each reward.
    """

    width: Side
    height: Side

    # Names in index order, ending with "noop" unless `rules` gives another.
    actions: ClassVar[tuple[str, ...]]
    state: ClassVar[np.dtype[Any]]
    rewards: ClassVar[Mapping[str, float]] = {
        "positive": 1.0,
        "negative": -1.0,
        "tick": 0.0,
        "loss": -5.0,
        "win": 5.0,
    }
    max_frames: ClassVar[int] = 5000  # the default time limit
    figures: ClassVar[Mapping[str, str]] = {}  # a name to report -> the state field read at an episode's end

    def rules(self, runner: Runner) -> dict[str, Any]:
        """The numbers that the kernels read from `r`.

        Raises ValueError if the settings do not suit the game.
        """
        return {"width": self.width, "height": self.height}

    @staticmethod
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        """Begins an episode. `s` is zeroed, except under `legacy`, when it is as the last episode left it.

        `first` marks a legacy game's very first start, which in some of the originals differs from a reset.
        """
        raise NotImplementedError

    @staticmethod
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        """Runs one frame: adds what it earns to `s.score`, and sets `s.over` at the end."""
        raise NotImplementedError

    def raw_size(self) -> int:
        """How many numbers `observe` writes; 0 for a game that is seen only as pixels."""
        return 0

    @staticmethod
    def observe(s: Record, r: Record, raw: Array) -> None:
        """Writes the game's raw numbers: the `state` observation."""
        raise NotImplementedError

    def raw_from_ple(self, state: Mapping[str, Any]) -> list[float]:
        """The numbers that `observe` would write, taken from the original PLE game's state dict."""
        return list(state.values())

    def views(self) -> dict[str, View]:
        """The game's vector observations by name, `features` among them.

        They are computed only from the raw numbers, so that they are the same on the original game.
        """
        return {}

    def art(self) -> tuple[Array, ...]:
        """Images for `draw`, as canvases."""
        return ()

    @staticmethod
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        """Paints every pixel of the (height, width) canvas."""
        raise NotImplementedError

    def direct_camera(self, screen: Screen, count: int) -> Camera | None:
        """A camera for `count` games that gives the pixels of `draw` and resizing more quickly, or None."""
        return None


def rules_record(game: Game, runner: Runner) -> Array:
    """The `r` of a game's kernels, as an array of one record."""
    values = {
        "fps": runner.fps,
        "legacy": runner.legacy,
        "noop": len(game.actions) - 1,
        **{name: float(runner.rewards.get(name, default)) for name, default in game.rewards.items()},
        **game.rules(runner),
    }
    dtype = np.dtype([(name, np.asarray(value).dtype) for name, value in values.items()], align=True)
    return np.array([tuple(values.values())], dtype)
