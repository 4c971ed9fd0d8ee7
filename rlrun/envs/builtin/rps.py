"""Rock-paper-scissors as an environment: one learner, and two opponents that are part of the task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlrun.compiler.jit import Array
from rlrun.compiler.streams import make_streams
from rlrun.config.switches import Needs
from rlrun.config.types import DIGITS_AS_TEXT, Fraction
from rlrun.envs.base import Act, Envs, Step, apply_time_limit
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import EnvSpec, Purpose
from rlrun.games import rps

SEATS = ("first", "second")
WORDS = ("uniform", "follower")
WITH_FOLLOWER = Needs("env.options.second=follower", lambda own, _: own.second == "follower")


@dataclass(frozen=True)
class Opponents:
    """The two opponents. Each is `uniform`, a mixed strategy, or a RUN. The second can be a `follower`."""

    first: Annotated[Any, DIGITS_AS_TEXT]
    second: Annotated[Any, DIGITS_AS_TEXT]
    collusion: Annotated[Fraction, WITH_FOLLOWER]

    def __post_init__(self) -> None:
        if self.first == "follower":
            raise ValueError(
                "first=follower has no opponent to follow. Use second=follower, which follows the first"
            )
        for seat in SEATS:
            if not isinstance(given := getattr(self, seat), str) and not _is_mix(given):
                raise ValueError(
                    f"{seat}={given} should be uniform, follower, a RUN, "
                    "or the chances of rock, paper and scissors, which add up to 1, as in [0.1,0.3,0.6]"
                )


def _is_mix(given: Any) -> bool:
    numbers = isinstance(given, list | tuple) and all(isinstance(each, int | float) for each in given)
    return numbers and len(given) == 3 and min(given) >= 0 and math.isclose(sum(given), 1, abs_tol=0.011)


@dataclass(frozen=True, kw_only=True)
class RPSSpec(EnvSpec):
    options: Opponents

    def filled_in(self) -> Self:
        self.refuse_frames("a step of rps is one round")
        return replace(
            self, max_episode_steps=self.max_episode_steps or 1000, frame_stack=self.frame_stack or 1
        )

    @property
    def eval_width(self) -> int:
        return 128

    def opponent_runs(self) -> dict[str, str]:
        given = {f"env.options.{seat}": getattr(self.options, seat) for seat in SEATS}
        return {key: value for key, value in given.items() if isinstance(value, str) and value not in WORDS}

    def why_a_run(self, key: str) -> str:
        return "is not uniform, follower or a mix, so it is a RUN"

    def make(self, count: int, purpose: Purpose) -> "RPSEnvs":
        return RPSEnvs(self, count)


class RPSEnvs(Envs):
    stored = {"tables": "tables", "streams": "streams", "lengths": "lengths", "tallies": "totals"}

    def __init__(self, spec: RPSSpec, count: int) -> None:
        self.spec, self.count, opponents = spec, count, spec.options
        self.spaces = Spaces.of(Box(0, 1, (rps.FEATURES,)), Discrete(len(rps.MOVES)))
        given = ["uniform", opponents.first, opponents.second]
        mixes = np.array([(1, 1, 1) if isinstance(each, str) else each for each in given], np.float64)
        self.mixes = mixes / mixes.sum(axis=1, keepdims=True)
        self.collusion = opponents.collusion if opponents.second == "follower" else 0.0
        self.frozen: dict[int, Act] = {}  # by seat
        self.tables, self.streams = np.zeros(count, rps.STATE), make_streams(range(count))
        self.lengths = np.zeros(count, np.int64)
        self.totals = np.zeros((count, 6))  # in each episode: every seat's points, then the learner's moves

    def seat(self, key: str, act: Act) -> None:
        self.frozen[1 + SEATS.index(key.rpartition(".")[2])] = act

    def reset(self, seeds: Sequence[int]) -> Array:
        self.streams[:], self.lengths[:] = make_streams(seeds), 0
        return self._begin(np.ones(self.count, np.bool_))

    def step(self, actions: Array, active: Array) -> Step:
        moves = np.full((self.count, rps.SEATS), rps.DRAWN)
        moves[:, 0] = actions
        for seat, act in self.frozen.items():
            moves[:, seat] = act(rps.observe(self.tables, seat))
        won = rps.play(self.tables, self.streams, active, moves, self.mixes, self.collusion)
        self.totals[:, :3] += won
        self.totals[np.arange(self.count), 3 + moves[:, 0]] += active
        terminated, truncated = np.zeros((2, self.count), np.bool_)
        ended = apply_time_limit(self.lengths, active, terminated, truncated, self.spec.limit)
        return Step(rps.observe(self.tables, 0), won[:, 0].copy(), terminated, truncated, ended, active)

    def restart(self, step: Step) -> Array:
        return self._begin(step.ended)

    def metrics(self, index: int) -> dict[str, float]:
        """The seats' points and the learner's share of each move, as means over the episode's rounds."""
        names = ["points", *(f"{seat}_points" for seat in SEATS), *rps.MOVES]
        return dict(zip(names, (self.totals[index] / self.totals[index, 3:].sum()).tolist(), strict=True))

    def _begin(self, chosen: Array) -> Array:
        self.totals[chosen] = 0
        rps.begin(self.tables, self.streams, chosen, self.mixes, self.collusion)
        return rps.observe(self.tables, 0)
