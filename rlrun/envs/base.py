"""The batched interface that the training loop and evaluation drive."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numba import types

from rlrun.compiler.jit import Array, lean_kernel
from rlrun.compiler.structs import Doubles, Flags, Indices, Matrix, Struct
from rlrun.envs.convert.converter import Converter
from rlrun.envs.exact import Model
from rlrun.envs.spaces import HasSpaces, Spaces
from rlrun.state import Stateful

Act = Callable[[Array], Array]  # a policy's best actions, for a batch of observations
# An agent's tables for a batch of observations, with a column for each action.
Tables = Callable[[Array], dict[str, Array]]


class Step(NamedTuple):
    """The result of one action in each environment. Its arrays are never overwritten."""

    obs: Array  # where the action led: at an episode's end its true last observation, not the next's first
    reward: Array
    terminated: Array  # the task ended, so nothing follows
    truncated: Array  # a time limit cut it short, so learners bootstrap from `obs`
    ended: Array  # terminated or truncated
    valid: Array  # False where no step was taken, as while an environment resets; ignore such rows
    shares: Array | None = None  # with several players, each one's own reward; `reward` is the team's
    moves: Array | None = None  # in a turn-based game, the moves made by all seats; each counts as a step
    fates: Array | None = None  # where players can leave, what became of each: see multiagent.py
    metrics: dict[str, Array] = {}  # the numbers in `info`, by name. The loop adds them for a user's agent.
    relabelled: Array | None = None  # for hindsight replay, a `Relabelled` for each environment that has one


class Simulator(Struct):
    """Compiled environments that kernels can drive. Each function acts only on the flagged environments."""

    start: Callable[[Flags], None]
    move: Callable[[Flags, Indices, Doubles, Flags], None]  # from actions, adds rewards and sets `terminated`
    observe: Callable[[Flags, Matrix], None]
    states: Annotated[Array, types.uint8[:, ::1]]  # each environment's state, as bytes
    moves: Indices  # how many steps each one's last move counts as
    lengths: Indices
    limit: int

    @classmethod
    def of(cls, states: Array, **fields: Any) -> Self:
        fields.setdefault("moves", np.ones(len(states), np.int64))
        return cls(states=states.reshape(len(states), -1).view(np.uint8), **fields)


class StateLost(Exception):
    """Raised when an outside environment cannot be restored to its saved state."""


class ExactEvaluator:
    """Evaluates a policy from an environment's rules, without playing it. This base class reports nothing."""

    observations: Array | None = None  # every state's observation

    def regret(self, act: Act) -> float:
        """How much less the policy is worth than the best one."""
        raise NotImplementedError

    def evaluation(self, act: Act) -> tuple[dict[str, float], dict[str, Any]]:
        """Returns extra metrics and extra fields for an evaluation's result."""
        return {}, {}

    def training_metrics(self, tables: Tables) -> dict[str, float]:
        return {}

    def files(
        self, act: Act, tables: Tables, score: dict[str, Any], curves: Mapping[str, Any]
    ) -> Iterator[tuple[str, bytes]]:
        """Yields the name and the contents of each extra file for a finished run's folder."""
        return iter(())


class Envs(HasSpaces, Stateful):
    """A batch of `count` environments. Observations have a leading batch axis, and follow `layout`."""

    count: int
    fps: float = 30  # steps in a second of video
    game: str | None = None  # the task's name, which an agent that is written for it can require
    evaluator = ExactEvaluator()
    turns: tuple[str, ...] = ()  # in a turn-based game, the seats' names

    def reset(self, seeds: Sequence[int]) -> Array:
        """Forgets everything, and begins an episode in each environment."""
        raise NotImplementedError

    def send(self, actions: Array, active: Array) -> None:
        """Starts the next `step` early, in environments that run outside this thread."""

    def step(self, actions: Array, active: Array) -> Step:
        """Steps the environments marked in `active`. Those that end must be restarted or left inactive."""
        raise NotImplementedError

    def expect_restarts(self) -> None:
        """Says that `restart` will follow every step that ends an episode, so it can be started early."""

    def restart(self, step: Step) -> Array:
        """Begins new episodes where `step` ended one. Returns every environment's observation."""
        raise NotImplementedError

    def metrics(self, index: int) -> dict[str, float]:
        """An environment's own metrics for the episode that has just ended, such as its score."""
        return {}

    def step_metrics(self) -> dict[str, Array]:
        """The numbers in the latest step's `info`, by name, with 0 where an environment gave none."""
        return {}

    def simulator(self) -> Simulator | None:
        """The environments as kernels, or None unless they are compiled and observed as rows of numbers."""
        return None

    def metrics_of(self, states: Array) -> list[dict[str, float]]:
        """Returns `metrics` for each episode that ended in one of these rows of the simulator's `states`."""
        return [{} for _ in states]

    def model(self) -> Model | None:
        """The rules as tables, if they are known. The states are those of a one-hot `obs_space`."""
        return None

    def seat(self, key: str, act: Act) -> None:
        """Seats an opponent: `act` is the policy of the run under `key` in `EnvSpec.opponent_runs`."""
        raise NotImplementedError

    def render(self, index: int) -> Array | None:
        """Draws one environment as (height, width, 3) bytes. Returns None if it cannot be drawn."""
        return None

    def frames_between(self) -> list[Array]:
        """The video frames that passed during the last step or reset, before the one that `render` shows."""
        return []

    def close(self) -> None:
        pass


class OutsideEnvs(Envs):
    """Environments whose spaces are converted. By itself this class only describes them."""

    def __init__(self, converter: Converter, count: int, model: Model | None = None) -> None:
        self.converter, self.spaces = converter, Spaces.through(converter)
        self.count, self._model = count, model

    def model(self) -> Model | None:
        return self._model


def apply_time_limit(lengths: Array, active: Array, terminated: Array, truncated: Array, limit: int) -> Array:
    """Counts a step in each active episode and marks in `truncated` those at the limit. Returns `ended`."""
    count_steps(lengths, active, terminated, truncated, limit, ended := np.zeros(len(lengths), np.bool_))
    return ended


@lean_kernel
def count_steps(
    lengths: Array, active: Array, terminated: Array, truncated: Array, limit: int, ended: Array
) -> None:
    for i in range(len(lengths)):
        if active[i]:
            lengths[i] += 1
            ended[i] = terminated[i] or truncated[i] or lengths[i] >= limit
            truncated[i] = ended[i] and not terminated[i]  # a true end on the last step is a true end
            if ended[i]:
                lengths[i] = 0
