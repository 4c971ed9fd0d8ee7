"""MinAtar's games as compiled batches, with the sticky actions and rising difficulty of its Gymnasium ids.

Training uses these. Scores always come from the MinAtar package.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array, specialise
from rlrun.compiler.streams import Streams, make_streams
from rlrun.compiler.structs import Doubles, Flags, Indices, Matrix, Method, Struct
from rlrun.envs.base import Envs, Simulator, Step, apply_time_limit
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import NO_LIMIT
from rlrun.errors import RunError
from rlrun.games.minatar.game import NOOP, SIDE, chance
from rlrun.games.minatar.ids import IDS, STICKINESS

rule: Any = None  # each of the three methods below is compiled with one of a game's kernels in place of this


def _start(envs: "MinAtarEnvs", chosen: Flags) -> None:
    for i in range(len(chosen)):
        if chosen[i]:
            envs.states[i] = envs.blank[0]
            rule(envs.states[i], envs.streams[i])


def _move(envs: "MinAtarEnvs", active: Flags, actions: Indices, rewards: Doubles, over: Flags) -> None:
    states, streams, meanings, held = envs.states, envs.streams, envs.meanings, envs.held
    for i in range(len(active)):
        if not active[i]:
            continue
        if not 0 <= actions[i] < len(meanings):
            raise RunError("the agent gave an action that this MinAtar game does not have")
        if not chance(streams[i], STICKINESS):
            held[i] = meanings[actions[i]]
        if not states[i].over:  # a game that went on after its end could index outside its grid
            rewards[i] += rule(states[i], streams[i], held[i])
        over[i] = states[i].over


def _observe(envs: "MinAtarEnvs", chosen: Flags, obs: Matrix) -> None:
    for i in range(len(chosen)):
        if chosen[i]:
            row = obs[i]
            for j in range(len(row)):
                row[j] = 0
            rule(envs.states[i], row.reshape(SIDE, SIDE, len(row) // SIDE**2))


@functools.cache
def _method(template: Any, rule: Any) -> Method:
    return Method(template, specialise(template, rule=rule))


class MinAtarEnvs(Struct, Envs):
    states: Array
    blank: Array
    streams: Streams
    meanings: Indices
    held: Indices  # the last action. As in the package, it may stick from one episode into the next.
    stored = {"states": "states", "streams": "streams", "held": "held", "lengths": "lengths"}

    def __init__(self, env_id: str, count: int, limit: int | None, spaces: Spaces) -> None:
        """Builds `count` games. `spaces` are the spaces of the MinAtar package's own environment."""
        self.spaces, self.count = spaces, count
        game, meanings = IDS[env_id]
        self.limit, self.meanings = limit or NO_LIMIT, np.array(meanings, np.int64)
        self.states, self.blank = np.zeros(count, game.state), np.zeros(1, game.state)
        self.held, self.lengths = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self.streams = make_streams(range(count))
        self.start = _method(_start, game.start).__get__(self)
        self.move = _method(_move, game.step).__get__(self)
        self.observe = _method(_observe, game.draw).__get__(self)

    def simulator(self) -> Simulator:
        kernels = {"start": self.start, "move": self.move, "observe": self.observe}
        return Simulator.of(self.states, lengths=self.lengths, limit=self.limit, **kernels)

    def reset(self, seeds: Sequence[int]) -> Array:
        self.streams[:], self.held[:], self.lengths[:] = make_streams(seeds), NOOP, 0
        self.start(np.ones(self.count, np.bool_))
        return self._grids()

    def step(self, actions: Array, active: Array) -> Step:
        over, truncated = np.zeros(self.count, np.bool_), np.zeros(self.count, np.bool_)
        choices = np.ascontiguousarray(actions, np.int64).reshape(self.count)
        self.move(active, choices, reward := np.zeros(self.count), over)
        ended = apply_time_limit(self.lengths, active, over, truncated, self.limit)
        return Step(self._grids(), reward, over, truncated, ended, active)

    def restart(self, step: Step) -> Array:
        self.start(step.ended)
        return self._grids()

    def _grids(self) -> Array:
        grids = np.empty((self.count, *self.obs_space.shape), np.float32)
        self.observe(np.ones(self.count, np.bool_), grids.reshape(self.count, -1))
        return grids
