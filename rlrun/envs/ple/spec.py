"""Games written for the original PLE package, as environments."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field

from rlrun.arguments import prepared
from rlrun.compiler.jit import Array
from rlrun.config.types import Int, Real
from rlrun.envs.base import Envs
from rlrun.envs.gym.sync import SyncEnvs
from rlrun.envs.ids import GAMES
from rlrun.envs.layout import number_space
from rlrun.envs.ple.conventions import padded_actions
from rlrun.envs.ple.original import Original, Recipe, import_ple
from rlrun.envs.spec import MOST_OUTSIDE_ENVS, ON_PIXELS, EnvSpec, Purpose
from rlrun.errors import RunError, UserError, suggest
from rlrun.games.screen import Screen, photograph, unpack
from rlrun.importing import import_class

Reader = Callable[[Any], Array]  # from a game's state dict to an observation


class PleEnv(gymnasium.Env[Any, Any]):
    """One PLE game as a Gymnasium environment. `sight` reads its state, or takes pixels from its screen."""

    render_mode = "rgb_array"

    def __init__(self, recipe: Recipe, spaces: tuple[Box, Discrete], sight: Reader | Screen) -> None:
        self.recipe, self.sight = recipe, sight
        self.observation_space, self.action_space = spaces
        fps = recipe.fps / (recipe.frame_skip * recipe.num_steps)
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": fps}
        self.original: Original | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.episode_seed = int(self.np_random.integers(2**32)) if seed is None else seed % 2**32
        if self.original is None or seed is not None:
            # A new game, so that nothing of earlier episodes can reach a seeded one.
            self.original, self.first = Original(self.recipe, self.episode_seed), True
        else:
            self.original.restart(self.episode_seed)
            self.first = False
        self.drawn = False
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        assert self.original is not None
        frames = self.original.runner.getFrameNumber()
        reward, over = self.original.press(int(action))
        self.drawn |= self.original.runner.getFrameNumber() > frames
        return self._observe(), reward, over, False, {}

    def render(self) -> Array:
        return unpack(self._canvas())

    def _observe(self) -> Array:
        assert self.original is not None
        if not isinstance(self.sight, Screen):
            return self.sight(self.original.state())
        obs = np.empty(self.observation_space.shape or (), np.uint8)
        photograph(self._canvas(), self.sight.planes(obs))
        return obs

    def _canvas(self) -> Array:
        assert self.original is not None
        if self.drawn:
            return self.original.desk.canvas()
        # A PLE game draws only as it steps. So a twin runs the episode's first frame, to show its start.
        twin = Original(self.recipe, self.episode_seed)
        if self.recipe.legacy and not self.first:
            twin.restart(self.episode_seed)
        twin.idle()
        return twin.desk.canvas()


def batch_of(make: Callable[[], PleEnv], count: int, spec: EnvSpec) -> Envs:
    return SyncEnvs(
        [make() for _ in range(count)], replace(spec, frame_skip=1)
    )  # PLE skips the frames itself


def numbers_in(state: Any) -> list[float]:
    """Every number in a state, however it is nested, with a dict's values in the order of their keys."""
    if isinstance(state, Mapping):
        state = [state[key] for key in sorted(state, key=str)]
    if isinstance(state, str) or not np.iterable(state):
        return [float(state)]
    return [number for part in state for number in numbers_in(part)]


@dataclass(frozen=True, kw_only=True)
class PleSpec(EnvSpec):
    """The settings of `env=ple`, which runs a subclass of PLE's PyGameWrapper, such as a user's own."""

    game: str
    obs: Literal["auto", "state", "pixels"]
    num_steps: Annotated[Int, Field(ge=1, le=1000)]
    fps: Annotated[Int, Field(ge=1, le=1000)]
    ale_actions: bool
    pixels: Annotated[Screen, ON_PIXELS]
    options: dict[str, Any]
    rewards: dict[str, Real]

    @functools.cached_property
    def recipe(self) -> Recipe:
        options = prepared(self.options, "env.options", game := self._class())
        return Recipe(game, options, self.rewards, self.fps, self.frame_skip, self.num_steps)

    @functools.cached_property
    def sample(self) -> Original:
        """One game, to learn its actions and sizes from."""
        try:
            return Original(self.recipe, 0)
        except (AssertionError, TypeError) as error:
            given = f" with env.options={self.options}" if self.options else ""
            raise UserError(f"env.game={self.game} cannot be made{given}: {error}") from None

    @property
    def action_names(self) -> tuple[str, ...]:
        return padded_actions((*map(str, self.sample.game.actions), "noop"), self.ale_actions)

    def filled_in(self) -> Self:
        obs = self.obs if self.obs != "auto" else "pixels" if self.sample.state() is None else "state"
        return replace(self, obs=obs, frame_stack=self.frame_stack or (4 if obs == "pixels" else 1))

    @property
    def most_envs(self) -> int:
        return MOST_OUTSIDE_ENVS

    def make(self, count: int, purpose: Purpose) -> Envs:
        space: Box
        sight: Reader | Screen
        if self.obs == "pixels":
            width, height = self.sample.desk.screen.get_size()
            space, sight = Box(0, 255, self.pixels.shape(height, width), np.uint8), self.pixels
        else:
            size = self._state_size()
            space, sight = number_space(size), functools.partial(self._read, size)
        return batch_of(
            lambda: PleEnv(self.recipe, (space, Discrete(len(self.action_names))), sight), count, self
        )

    def _class(self) -> type:
        parts = self.game.lower().split(".")
        if "doom" in parts and parts[0] in ("ple", "doom"):
            raise UserError(
                f"env.game={self.game}: Doom is not a pygame game, so env=ple cannot run it. Use env=doom."
            )
        games = import_ple("env=ple").games
        if "." in self.game:
            return import_class(self.game, "env.game", games.base.PyGameWrapper)
        for name in GAMES:
            if name.lower() == self.game.lower():
                return getattr(games, name)
        raise UserError(
            f"env.game={self.game} is not one of PLE's games. {suggest(self.game, GAMES)} "
            "Write your own as module.Class."
        )

    def _state_size(self) -> int:
        state = self.sample.state()
        try:
            size = 0 if state is None else len(numbers_in(state))
        except (TypeError, ValueError) as error:
            raise UserError(
                f"env.obs=state: the state of {self.game} is not all numbers ({error}). Use env.obs=pixels."
            ) from None
        if not size:
            raise UserError(f"env.obs=state: {self.game} has no state dict. Use env.obs=pixels.")
        return size

    def _read(self, size: int, state: Any) -> Array:
        if len(numbers := numbers_in(state)) != size:
            raise RunError(
                f"the state of {self.game} went from {size} numbers to {len(numbers)}. "
                "Keep its lists at one length, or use env.obs=pixels"
            )
        return np.array(numbers, np.float32)
