"""The batched interface that the training loop and evaluation drive."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field

from rlrun.errors import UserError
from rlrun.games.exact import Model
from rlrun.jit import Array, lean_kernel
from rlrun.settings import Int, NonNegative, PositiveCount, Real
from rlrun.state import Stateful

Purpose = Literal["train", "eval", "video"]
NO_LIMIT = 2**62
MOST_ENVS, MOST_OUTSIDE_ENVS = 65536, 4096  # an outside environment is a Python object, and slow to make


class Step(NamedTuple):
    """What came of one action in each environment. The arrays are not written to again."""

    obs: Array  # where the action led: at an episode's end its true last observation, not the next's first
    reward: Array
    terminated: Array  # the task ended, so nothing follows
    truncated: Array  # a time limit cut it short, so learners bootstrap from `obs`
    ended: Array  # either of those
    valid: Array  # False where no step was taken, as while an environment resets; ignore such rows
    shares: Array = None  # with several players, each one's own reward; `reward` is then the team's


class StateLost(Exception):
    """An outside environment cannot be put back as it was."""


class Envs(Stateful):
    """`count` environments. Observations are float32, or bytes for pictures, with a leading batch axis."""

    count: int
    obs_space: Box
    action_space: Box | Discrete
    fps: float = 30  # steps in a second of video
    game: str | None = None  # by this name, an agent can be written for this one task

    def reset(self, seeds: Sequence[int]) -> Array:
        """Forgets everything, and begins an episode in each environment."""
        raise NotImplementedError

    def step(self, actions: Array, active: Array) -> Step:
        """Steps the environments marked in `active`. Those that end must be restarted or left inactive."""
        raise NotImplementedError

    def restart(self, step: Step) -> Array:
        """Begins new episodes where `step` ended one. Returns every environment's observation."""
        raise NotImplementedError

    def figures(self, index: int) -> dict[str, float]:
        """An environment's own account of the episode that has just ended, such as its score."""
        return {}

    def model(self) -> Model | None:
        """The rules as tables, if they are known. The states are those of a Numbered `obs_space`."""
        return None

    def seat(self, key: str, act: Callable[[Array], Array]) -> None:
        """Takes the policy of the RUN that `EnvSpec.opponent_runs` has under `key`."""
        raise NotImplementedError

    def render(self, index: int) -> Array | None:
        """(height, width, 3) bytes, or None if this environment cannot be drawn."""
        return None

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class Solved:
    """When a task counts as solved, judged over the latest training episodes."""

    # The mean return reaches `goal`; or each does; or after each, the policy is within `gap` of the best.
    by: Literal["mean", "each", "policy"] = "mean"
    episodes: Annotated[Int, Field(ge=1, le=10**5)] = 100
    goal: Real | None = None
    gap: NonNegative = 0.0


@dataclass(frozen=True, kw_only=True)
class EnvSpec:
    """The `env` section of a config. Each kind of environment subclasses it."""

    num_envs: Annotated[Int, Field(ge=1, le=MOST_ENVS)] = 1
    max_episode_steps: PositiveCount | None = None
    frame_skip: Annotated[Int, Field(ge=1, le=1000)] = 1
    frame_stack: Annotated[Int, Field(ge=1, le=64)] | None = None
    solved: Solved = Solved()

    breakdown: ClassVar[tuple[str, str, str] | None] = None  # a figure, to be shown by two others
    still: ClassVar[str | None] = None  # a run keeps the last frame of an episode under this name

    @property
    def limit(self) -> int:
        return self.max_episode_steps or NO_LIMIT

    def refuse_frames(self, reason: str, keys: Sequence[str] = ("frame_skip",)) -> None:
        """For an environment in which frames cannot be skipped, or stacked."""
        for key in keys:
            if (value := getattr(self, key) or 1) != 1:
                raise UserError(f"env.{key}={value}: {reason}. Use 1.")

    def filled_in(self) -> Self:
        """These settings, with the environment's own values for those left null."""
        raise NotImplementedError

    @property
    def most_envs(self) -> int:
        return MOST_ENVS

    @property
    def eval_width(self) -> int:
        """How many episodes evaluation plays at once."""
        return 20

    def opponent_runs(self) -> dict[str, str]:
        """The RUNs whose frozen policies are part of this environment, by the key that names each."""
        return {}

    def from_key(self, key: int, obs: Array) -> Array:
        """The actions that a person means by the key at this place in `action_names`."""
        return np.array([key])

    def make(self, count: int, purpose: Purpose) -> Envs:
        """The environments, before frames are stacked."""
        raise NotImplementedError

    def build(self, count: int, purpose: Purpose) -> Envs:
        from rlrun.envs.stack import stacked

        return stacked(self.make(count, purpose), self.frame_stack or 1)


def apply_time_limit(lengths: Array, active: Array, terminated: Array, truncated: Array, limit: int) -> Array:
    """Counts a step in each active episode and marks in `truncated` those at the limit. Returns `ended`."""
    _count_steps(lengths, active, terminated, truncated, limit, ended := np.zeros(len(lengths), np.bool_))
    return ended


@lean_kernel
def _count_steps(
    lengths: Array, active: Array, terminated: Array, truncated: Array, limit: int, ended: Array
) -> None:
    for i in range(len(lengths)):
        if active[i]:
            lengths[i] += 1
            ended[i] = terminated[i] or truncated[i] or lengths[i] >= limit
            truncated[i] = ended[i] and not terminated[i]  # a true end on the last step is a true end
            if ended[i]:
                lengths[i] = 0


def number_space(size: int) -> Box:
    largest = float(np.finfo(np.float32).max)
    return Box(-largest, largest, (size,), np.float32)
