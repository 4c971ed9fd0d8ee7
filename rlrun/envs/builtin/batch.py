"""Runs many copies of one game. The loops here are compiled once for each game, around its kernels."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array, Record, inlined, lean_kernel, specialise
from rlrun.compiler.streams import make_streams
from rlrun.errors import RunError
from rlrun.games.game import Game, Runner, rules_record
from rlrun.games.screen import Screen, photograph, unpack

# Placeholders: each loop below is compiled with a game's own kernels in their place.
start, frame, observe, draw = Game.start, Game.frame, Game.observe, Game.draw
fill: Any = None


def _start_all(states: Array, rules: Array, streams: Array, chosen: Array, blank: Array, first: bool) -> None:
    r = rules[0]
    for i in range(len(states)):
        if chosen[i]:
            if not r.legacy:
                states[i] = blank[0]
            states[i].score, states[i].over = 0.0, False
            start(states[i], r, streams[i], first and r.legacy)


def _press_all(
    states: Array,
    rules: Array,
    streams: Array,
    chosen: Array,
    actions: Array,
    presses: int,
    frames: int,
    rewards: Array,
    over: Array,
) -> None:
    r = rules[0]
    for i in range(len(states)):
        if not chosen[i]:
            continue
        s = states[i]
        action = actions[i] if 0 <= actions[i] < r.noop else r.noop
        for _ in range(presses):
            if s.over:
                break
            before = s.score
            for n in range(frames):  # as in PLE, the end of the game is not looked at within a press
                frame(s, r, streams[i], action if n == 0 else r.noop)
            rewards[i] += s.score - before
        over[i] = s.over
        if not np.isfinite(rewards[i]):
            raise RunError("the environment gave a reward that is not a finite number")


@inlined
def _check(obs: Array) -> None:
    for number in obs:
        if not np.isfinite(number):
            raise RunError("the environment gave an observation that is not a finite number")


@lean_kernel
def _as_it_is(raw: Array, r: Record, out: Array) -> None:
    for i in range(len(raw)):
        out[i] = raw[i]


def _view_all(states: Array, rules: Array, chosen: Array, raw: Array, out: Array) -> None:
    for i in range(len(states)):
        if chosen[i]:
            observe(states[i], rules[0], raw)
            fill(raw, rules[0], out[i])
            _check(out[i])


def _photograph_all(states: Array, rules: Array, chosen: Array, art: Any, canvas: Array, out: Array) -> None:
    for i in range(len(states)):
        if chosen[i]:
            draw(states[i], rules[0], art, canvas)
            photograph(canvas, out[i])


_compiled = functools.cache(specialise)

Observer = Callable[[Array, Array], None]  # (chosen, out): writes the chosen games' rows of `out`


class Batch:
    """`count` independent games. Methods act on the games marked in the boolean array `chosen`."""

    def __init__(self, game: Game, runner: Runner, count: int) -> None:
        self.game = game
        self.rules = rules_record(game, runner)
        self.states, self.blank = np.zeros(count, game.state), np.zeros(1, game.state)
        self.streams = make_streams(range(count))
        self.start_all = _compiled(_start_all, start=game.start)
        self.press_all = _compiled(_press_all, frame=game.frame)
        self._canvas = np.zeros((game.height, game.width), np.uint32)

    def seed(self, seeds: Sequence[int]) -> None:
        """Forgets everything, and begins each game's first episode."""
        self.streams[:] = make_streams(seeds)
        self.states[:] = self.blank
        self.start_all(self.states, self.rules, self.streams, np.ones(len(seeds), np.bool_), self.blank, True)

    def restart(self, chosen: Array) -> None:
        self.start_all(self.states, self.rules, self.streams, chosen, self.blank, False)

    def press(self, chosen: Array, actions: Array, presses: int = 1, frames: int = 1) -> tuple[Array, Array]:
        """Presses each action `presses` times, with `frames` frames after each. Returns (rewards, over)."""
        rewards, over = np.zeros(len(chosen)), np.zeros(len(chosen), np.bool_)
        self.press_all(self.states, self.rules, self.streams, chosen, actions, presses, frames, rewards, over)
        return rewards, over

    def observer(self, name: str, screen: Screen) -> Observer:
        """The function that writes the observation called `name`."""
        game, states, rules = self.game, self.states, self.rules
        if name == "pixels":
            if camera := game.direct_camera(screen, len(states)):
                return lambda chosen, out: camera(states, rules, chosen, screen.planes(out))
            art, paint = self._art, _compiled(_photograph_all, draw=game.draw)
            return lambda chosen, out: paint(states, rules, chosen, art, self._canvas, screen.planes(out))
        raw, view = np.zeros(game.raw_size(), np.float32), self.viewer(name)
        return lambda chosen, out: view(states, rules, chosen, raw, out)

    def viewer(self, name: str) -> Callable[..., None]:
        """The compiled `_view_all` loop for the vector observation called `name`."""
        fill = _as_it_is if name == "state" else self.game.views()[name].fill
        return _compiled(_view_all, observe=self.game.observe, fill=fill)

    def render(self, index: int) -> Array:
        """One game's screen, as (height, width, 3) bytes."""
        self.game.draw(self.states[index], self.rules[0], self._art, self._canvas)
        return unpack(self._canvas)

    @functools.cached_property
    def _art(self) -> tuple[Array, ...]:
        return self.game.art()
