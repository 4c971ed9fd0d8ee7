"""CartPole-v1 as a compiled batch.

A step of Gymnasium's own vector version takes about as long as a DQN update, so training uses this one.
Scores always come from Gymnasium's.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from gymnasium.spaces import Box, Discrete
from numba import types

from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Streams, make_streams
from rlrun.compiler.structs import Doubles, Flags, Indices, Matrix, Struct, method
from rlrun.envs.base import Envs, Simulator, Step, apply_time_limit
from rlrun.envs.spaces import Spaces
from rlrun.errors import RunError
from rlrun.games import cartpole


class CartPoles(Struct, Envs):
    states: Annotated[Array, types.float64[:, ::1]]
    streams: Streams
    stored = {"states": "states", "streams": "streams", "lengths": "lengths"}

    def __init__(self, count: int, limit: int | None) -> None:
        self.count, self.limit = count, limit or 500
        widest = np.array([2 * cartpole.FURTHEST, np.inf, 2 * cartpole.STEEPEST, np.inf], np.float32)
        self.spaces = Spaces.of(Box(-widest, widest), Discrete(2))
        self.states, self.lengths = np.zeros((count, 4)), np.zeros(count, np.int64)
        self.streams = make_streams(range(count))

    @method
    def start(self, chosen: Flags) -> None:
        for i in range(len(chosen)):
            if chosen[i]:
                cartpole.start(self.states[i], self.streams[i])

    @method
    def push(self, active: Flags, actions: Indices, rewards: Doubles, fallen: Flags) -> None:
        states = self.states
        for i in range(len(states)):
            if not active[i]:
                continue
            if actions[i] != 0 and actions[i] != 1:
                raise RunError("the agent gave an action other than CartPole's 0 and 1")
            fallen[i] = cartpole.push(states[i], actions[i])
            rewards[i] += 1

    @method
    def observe(self, chosen: Flags, obs: Matrix) -> None:
        for i in range(len(chosen)):
            if chosen[i]:
                for j in range(4):
                    obs[i, j] = self.states[i, j]

    def simulator(self) -> Simulator:
        kernels = {"start": self.start, "move": self.push, "observe": self.observe}
        return Simulator.of(self.states, lengths=self.lengths, limit=self.limit, **kernels)

    def reset(self, seeds: Sequence[int]) -> Array:
        self.streams[:], self.lengths[:] = make_streams(seeds), 0
        self.start(np.ones(self.count, np.bool_))
        return self.states.astype(np.float32)

    def step(self, actions: Array, active: Array) -> Step:
        fallen, truncated = np.zeros(self.count, np.bool_), np.zeros(self.count, np.bool_)
        self.push(active, actions, reward := np.zeros(self.count), fallen)
        ended = apply_time_limit(self.lengths, active, fallen, truncated, self.limit)
        return Step(self.states.astype(np.float32), reward, fallen, truncated, ended, active)

    def restart(self, step: Step) -> Array:
        self.start(step.ended)
        return self.states.astype(np.float32)
