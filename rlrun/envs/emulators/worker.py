"""The worker process that one Retro, Doom or Mario emulator runs in.

Retro allows only one emulator in a process, and Doom leaves files in the folder that it runs in. A request
from the parent is the name of one of `Emulator`'s methods, and its arguments.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from PIL import Image

from rlrun.child import Channel
from rlrun.errors import RunError, UserError, needing, suggest

Game = tuple[Any, list[Any], Any]  # the environment, its own action for each of ours, and its no-op


def _retro(id: str, state: str | None, buttons: list[list[str]] | None, options: dict[str, Any]) -> Game:
    with needing("stable-retro", "retro"):
        import stable_retro as retro
    games = retro.data.list_games()
    if not (game := next((name for name in (id, f"{id}-v0") if name in games), None)):
        raise UserError(
            f"env.id={id} is not one of stable-retro's games. {suggest(id, games, 'See its list.')}"
        )
    if state and state not in (states := retro.data.list_states(game)):
        raise UserError(f"env.state={state} is not a saved state of {game}. {suggest(state, states)}")
    kind = retro.Actions.DISCRETE if buttons is None else retro.Actions.ALL
    try:
        env = retro.make(
            game, state or retro.State.DEFAULT, use_restricted_actions=kind, render_mode=None, **options
        )
    except FileNotFoundError:
        raise UserError(
            f"{game} has no ROM here. Add yours with `python -m stable_retro.import FOLDER`."
        ) from None
    if buttons is None:
        return env, list(range(env.action_space.n)), 0
    _check_buttons(buttons, env.buttons)
    pressed = [
        np.array([button in combination for button in env.buttons], np.int8) for combination in buttons
    ]
    return env, pressed, np.zeros_like(pressed[0])


def _doom(id: str, state: str | None, buttons: list[list[str]] | None, options: dict[str, Any]) -> Game:
    with needing("vizdoom", "doom"):
        import vizdoom.gymnasium_wrapper
    known = [name for name in gymnasium.registry if name.startswith("Vizdoom") and "MultiBinary" not in name]
    if id not in known:
        raise UserError(f"env.id={id} is not one of ViZDoom's scenarios. {suggest(id, known)}")
    try:
        options = {"screen_resolution": vizdoom.ScreenResolution.RES_160X120} | options
        env = gymnasium.make(id, disable_env_checker=True, **options)
        env.reset(seed=0)
    except vizdoom.FileDoesNotExistException as error:
        raise UserError(f"env.id={id} needs a WAD file that ViZDoom does not ship: {error}") from None
    if not isinstance(env.action_space, Discrete):
        raise UserError(
            f"env.id={id} has the actions {env.action_space}, and env=doom takes only Discrete ones. "
            "Choose another scenario."
        )
    return env, list(range(env.action_space.n)), 0


def _mario(id: str, state: str | None, buttons: list[list[str]] | None, options: dict[str, Any]) -> Game:
    try:
        import gym_super_mario_bros  # noqa: F401
        from nes_py.wrappers import JoypadSpace
    except ImportError:
        raise UserError(
            "env=mario needs `pip install gym-super-mario-bros`, on Python 3.13 or later."
        ) from None
    if id not in gymnasium.registry:
        raise UserError(f"env.id={id} is not one of Mario's levels. {suggest(id, gymnasium.registry)}")
    _check_buttons(buttons or [], ["right", "left", "down", "up", "A", "B"])
    combinations = [combination or ["NOOP"] for combination in [[], *(buttons or [[]])]]
    return JoypadSpace(gymnasium.make(id, **options), combinations), list(range(1, len(combinations))), 0


def _check_buttons(buttons: list[list[str]], known: list[str | None]) -> None:
    for name in {name for combination in buttons for name in combination} - set(known):
        raise UserError(f"env.buttons: {name} is not a button. {suggest(name, filter(None, known))}")


class Emulator:
    """One emulated game, whose observations are the screen resized to a square."""

    def open(self, console: str, size: int, grey: bool, frame_skip: int, noop_max: int, *game: Any) -> int:
        """Starts the game, and returns its number of actions."""
        if console == "doom":  # it skips frames itself, without drawing them
            game, frame_skip = (*game[:-1], {"frame_skip": frame_skip} | game[-1]), 1
        try:
            self.env, self.actions, self.noop = {"retro": _retro, "doom": _doom, "mario": _mario}[console](
                *game
            )
        except TypeError as error:
            raise UserError(f"env.options={game[-1]}: {error}") from None
        self.console = console
        self.size, self.grey, self.frame_skip, self.noop_max = size, grey, frame_skip, noop_max
        return len(self.actions)

    def reset(self, seed: int) -> tuple[Any, dict[str, Any]]:
        self._show(self.env.reset(seed=seed)[0])
        # Most of these games start the same way every time, so each episode first waits a little.
        for _ in range(np.random.default_rng(seed).integers(self.noop_max + 1)):
            obs, _, terminated, truncated, _ = self.env.step(self.noop)
            self._show(self.env.reset()[0] if terminated or truncated else obs)
        return self._observation(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self.frame_skip):
            obs, reward, terminated, truncated, info = self.env.step(self.actions[action])
            total += float(reward)
            self._show(obs)
            if terminated or truncated:
                break
        # Doom sets `terminated` at a timeout too.
        terminated = terminated and not (truncated and self.console == "doom")
        return self._observation(), total, bool(terminated), bool(truncated), info

    def render(self) -> Any:
        return self.screen

    def _show(self, obs: Any) -> None:
        screen = obs["screen"] if isinstance(obs, dict) else obs
        if not hasattr(self, "screen") or screen[::8, ::8].any():  # Doom's is blank once an episode has ended
            self.screen = screen

    def _observation(self) -> Any:
        image = Image.fromarray(self.screen).convert("L" if self.grey else "RGB")
        return np.array(image.resize((self.size, self.size), Image.Resampling.BOX))


def _explain(error: BaseException) -> Exception:
    return error if isinstance(error, UserError) else RunError(f"an emulator raised {error!r}")


def serve(parent: Channel) -> None:
    emulator = Emulator()
    try:
        parent.answer_with(lambda method, *arguments: getattr(emulator, method)(*arguments), _explain)
    finally:
        if hasattr(emulator, "env"):
            emulator.env.close()
