"""simple_spread as a compiled batch. Training uses this, and scores always come from the mpe2 package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.compiler.streams import make_streams
from rlrun.envs.base import OutsideEnvs, Step, apply_time_limit
from rlrun.envs.convert.converter import Converter
from rlrun.envs.multiagent import returns_by_player
from rlrun.envs.spec import NO_LIMIT
from rlrun.errors import RunError
from rlrun.games import simple_spread

PUSHES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]], np.float64)  # of each choice, or each force


class SpreadEnvs(OutsideEnvs):
    stored = {"worlds": "worlds", "streams": "streams", "lengths": "lengths", "returns": "returns"}

    def __init__(
        self, count: int, limit: int | None, converter: Converter, options: Mapping[str, Any]
    ) -> None:
        super().__init__(converter, count)
        self.team, self.local_ratio = converter.team, float(options.get("local_ratio", 0.5))
        self.limit = min(limit or NO_LIMIT, options.get("max_cycles", 25))
        self.worlds, self.streams = (
            np.zeros((count, 3, len(self.team.players), 2)),
            make_streams(range(count)),
        )
        self.lengths, self.returns = np.zeros(count, np.int64), np.zeros((count, len(self.team.players)))

    def reset(self, seeds: Sequence[int]) -> Array:
        self.streams[:], self.lengths[:] = make_streams(seeds), 0
        return self._begin(np.ones(self.count, np.bool_))

    def step(self, actions: Array, active: Array) -> Step:
        if self.action_space.shape:
            forces = self.converter.in_env_units(actions).clip(0, 1).astype(np.float32)
            pushes = (forces[..., [2, 4]] - forces[..., [1, 3]]).astype(np.float64)
        elif actions.min() < 0 or actions.max() >= len(PUSHES):
            raise RunError("the agent gave an action that simple_spread does not have")
        else:
            pushes = PUSHES[actions]
        pushes = np.ascontiguousarray(pushes).reshape(*self.returns.shape, 2)  # the kernel checks no bounds
        shares = simple_spread.play(self.worlds, pushes, active, self.local_ratio)
        self.returns += shares
        terminated, truncated = np.zeros((2, self.count), np.bool_)
        ended = apply_time_limit(self.lengths, active, terminated, truncated, self.limit)
        return Step(self._rows(), shares.mean(axis=1), terminated, truncated, ended, active, shares)

    def restart(self, step: Step) -> Array:
        return self._begin(step.ended)

    def metrics(self, index: int) -> dict[str, float]:
        return returns_by_player(self.team.players, self.returns[index])

    def _begin(self, chosen: Array) -> Array:
        simple_spread.scatter(self.worlds, self.streams, chosen)
        self.returns[chosen] = 0
        return self._rows()

    def _rows(self) -> Array:
        obs, team = simple_spread.observe(self.worlds), self.team
        if not team.for_critic:
            return obs
        rows = np.empty((self.count, *team.shape), np.float32)  # the state is all the observations
        rows[..., : team.seen], rows[..., team.seen :] = obs, obs.reshape(self.count, 1, -1)
        return rows
