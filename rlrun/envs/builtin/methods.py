"""A batch of games as the methods of a struct, for other kernels to call. They wrap the loops of batch.py."""

import functools
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array, specialise
from rlrun.compiler.structs import Doubles, Flags, Indices, Matrix, Method, Struct
from rlrun.envs.builtin.batch import Batch

loop: Any = None  # each method below is compiled with one of a game's own loops in place of this


class _Games(Struct):
    states: Array
    rules: Array
    streams: Array
    blank: Array
    raw: Array
    presses: int
    frames: int


def _start(games: _Games, chosen: Flags) -> None:
    loop(games.states, games.rules, games.streams, chosen, games.blank, False)


def _move(games: _Games, chosen: Flags, actions: Indices, rewards: Doubles, over: Flags) -> None:
    loop(
        games.states, games.rules, games.streams, chosen, actions, games.presses, games.frames, rewards, over
    )


def _observe(games: _Games, chosen: Flags, out: Matrix) -> None:
    loop(games.states, games.rules, chosen, games.raw, out)


@functools.cache
def _method(template: Any, loop: Any) -> Method:
    return Method(template, specialise(template, loop=loop))


def methods_of(batch: Batch, view: str, presses: int, frames: int) -> dict[str, Any]:
    arrays = {name: getattr(batch, name) for name in ("states", "rules", "streams", "blank")}
    games = _Games(**arrays, raw=np.zeros(batch.game.raw_size(), np.float32), presses=presses, frames=frames)
    return {
        "start": _method(_start, batch.start_all).__get__(games),
        "move": _method(_move, batch.press_all).__get__(games),
        "observe": _method(_observe, batch.viewer(view)).__get__(games),
    }
