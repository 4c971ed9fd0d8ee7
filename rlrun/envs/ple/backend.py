"""Runs the PLE original of one of our nine games, with our observations: `env.backend=ple`."""

import dataclasses
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.envs.ids import GAMES, class_path
from rlrun.envs.ple.original import Original, Recipe, import_ple
from rlrun.envs.ple.spec import Reader
from rlrun.errors import UserError
from rlrun.games.game import Game, Runner, rules_record


def original_recipe(path: str, game: Game, runner: Runner, frame_skip: int, num_steps: int) -> Recipe:
    """The recipe for the PLE original of our `game`, whose class is at `path`."""
    name = next((name for name in GAMES if class_path(name) == path), None)
    if name is None:
        raise UserError(f"env.backend=ple: PLE has no original of {path}. Use env.backend=native.")
    options = dataclasses.asdict(game)
    if options.pop("python2_movement", False):
        raise UserError("env.options.python2_movement=true is not in the original. Use env.backend=native.")
    original = getattr(import_ple("env.backend=ple").games, name)
    return Recipe(original, options, runner.rewards, runner.fps, frame_skip, num_steps, runner.legacy)


def require_start(recipe: Recipe, options: dict[str, Any]) -> None:
    try:
        Original(recipe, 0)
    except (AssertionError, IndexError, ValueError) as error:
        raise UserError(
            f"env.backend=ple: the original fails to start with env.options={options} ({error}). "
            "Change them, or use env.backend=native."
        ) from None


def reader(game: Game, runner: Runner, obs: str) -> Reader:
    rules, view = rules_record(game, runner)[0], game.views().get(obs)

    def read(state: Any) -> Array:
        raw = np.array(game.raw_from_ple(state), np.float32)
        if view is None:
            return raw
        view.fill(raw, rules, obs := np.empty(view.size, np.float32))
        return obs

    return read
