"""Works out what an episode's steps would have paid, had the goal been one that the episode went on to reach.

This happens beside the environment, as its episode ends, because only there are its methods and each step's
`info` to be had. So it is the same with workers, and replay never has to call Python or to store an `info`.
"""

import contextlib
import copy
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Dict, Space

from rlrun.compiler.jit import Array
from rlrun.envs.gym.info import NUMBERS
from rlrun.envs.hindsight import ACHIEVED, DESIRED, GOALS_PER_STEP, Relabelled
from rlrun.envs.statistics import SUCCESS

REWARD, ENDING = "compute_reward", "compute_terminated"
LONGEST_SPAN = 1000  # a longer episode is relabelled in spans of this many steps
TOLERANCE = 1e-4  # as a share of the largest reward, since observations may be rounded and the state not
GOLDEN = (5**0.5 - 1) / 2


class GoalFacts(NamedTuple):
    obstacle: str | None  # why the environment's methods cannot relabel its steps
    batched: tuple[str, ...] = ()  # the methods that take batches


def has_goals(space: Space[Any]) -> bool:
    return isinstance(space, Dict) and {ACHIEVED, DESIRED} <= space.keys()


def later_steps(count: int) -> Array:
    """The steps whose achieved goals each of `count` steps gets, which are itself or later ones.

    They are spread evenly, with a shift that differs from step to step, so no random stream is needed.
    """
    steps = np.arange(count)[:, None]
    shares = (np.arange(GOALS_PER_STEP) + (steps + 1) * GOLDEN % 1) / GOALS_PER_STEP
    return steps + (shares * (count - steps)).astype(np.int64)


class Trail:
    """The steps of one environment's running episode that are still to be relabelled."""

    def __init__(self, env: Any, n_step: int = 1, batched: tuple[str, ...] = ()) -> None:
        self.n_step, self.batched = n_step, batched
        self.methods = {
            name: env.get_wrapper_attr(name) for name in (REWARD, ENDING) if env.has_wrapper_attr(name)
        }

    def begin(self, obs: Any) -> None:
        self.desired, self.steps = [np.array(obs[DESIRED])], list[tuple[Any, ...]]()

    def add(self, obs: Any, reward: float, terminated: bool, info: Any) -> None:
        if self.is_full:
            self.desired, self.steps = self.desired[-1:], []
        # An environment may write over its arrays at the next step.
        kept = {
            key: each if isinstance(each, NUMBERS) else _copied(each) for key, each in (info or {}).items()
        }
        self.desired.append(np.array(obs[DESIRED]))
        self.steps.append((np.array(obs[ACHIEVED]), reward, terminated, kept))

    @property
    def is_full(self) -> bool:
        return len(self.steps) == LONGEST_SPAN

    def relabelled(self) -> Relabelled:
        achieved, paid, terminated, infos = map(np.array, zip(*self.steps, strict=True))
        count, desired = len(paid), np.array(self.desired)
        # A goal that changes in an episode may do so before a step's reward or after it.
        before, after = desired[:-1], desired[1:]
        tolerance = TOLERANCE * np.abs(paid).max()
        rewards, reached = self._outcomes(achieved, after, infos)
        if (before != after).any():
            fits, earlier = np.abs(paid - rewards) <= tolerance, self._outcomes(achieved, before, infos)
            rewards, reached = np.where(fits, rewards, earlier[0]), np.where(fits, reached, earlier[1])
        # An ending that the goal did not cause, such as a crash, holds for any goal. So does its penalty.
        failed = terminated & ~reached & ~np.array([bool(np.all(info.get(SUCCESS))) for info in infos])
        penalty = np.where(failed, np.minimum(paid - rewards, 0), 0)

        goals = later_steps(count)
        steps = np.arange(count)[:, None, None] + np.arange(self.n_step)  # those of each n-step return
        pairs, places = np.unique(
            np.minimum(steps, count - 1) * count + goals[..., None], return_inverse=True
        )
        step, goal = np.divmod(pairs, count)
        new_rewards, new_ends = self._outcomes(achieved[step], achieved[goal], infos[step])
        return Relabelled(
            ahead=goals + 1 - np.arange(count)[:, None],
            rewards=(new_rewards + penalty[step])[places],
            terminated=(new_ends | failed[step])[places],
            paid=paid,
            succeeded=bool(terminated[-1] and not (reached[-1] or failed[-1])),
            went_on=paid[~terminated].max(initial=-np.inf),
            mismatch=_mismatch(paid, rewards + penalty, tolerance, reached & ~terminated),
        )

    def _outcomes(self, achieved: Array, desired: Array, infos: Array) -> tuple[Array, Array]:
        """The reward for each row, and whether its goal ends the task."""
        rewards, ends = (
            self.call(name, name in self.batched, achieved, desired, infos) for name in (REWARD, ENDING)
        )
        return rewards, ends != 0

    def call(self, name: str, at_once: bool, achieved: Array, desired: Array, infos: Array) -> Array:
        if not (method := self.methods.get(name)):
            return np.zeros(len(infos))
        arguments = achieved.copy(), desired.copy(), infos
        results = method(*arguments) if at_once else list(map(method, *arguments))
        return np.array(results, np.float64).reshape(len(infos))


def _copied(value: Any) -> Any:
    with contextlib.suppress(Exception):  # such as a simulator's handle
        return copy.deepcopy(value)
    return value


def _mismatch(paid: Array, computed: Array, tolerance: float, goes_on: Array) -> str | None:
    for i in np.flatnonzero(~(np.abs(paid - computed) <= tolerance)):
        return f"{REWARD} gave {computed[i]:g} for a step that paid {paid[i]:g}"
    return f"{ENDING} was true for a step that did not end its episode" if goes_on.any() else None


def examined(trails: list[Trail]) -> GoalFacts:
    """Judges an environment's methods by a few episodes of random play."""
    if REWARD not in (first := trails[0]).methods:
        return GoalFacts(f"it has no method {REWARD}")
    achieved, _, _, infos = map(np.array, zip(*(step for each in trails for step in each.steps), strict=True))
    desired = np.array([goal for each in trails for goal in each.desired[1:]])
    # The goals are both met and missed. The odd row keeps a square batch from passing for its transpose.
    rows = np.r_[: len(infos), : len(infos), : 1 + (2 * len(infos) + 1 in achieved.shape[1:])]
    pairs = achieved[rows], np.concatenate([desired, achieved[rows[len(infos) :]]]), infos[rows]
    try:
        mismatch = next(filter(None, (each.relabelled().mismatch for each in trails)), None)
        singly = {name: first.call(name, False, *pairs) for name in first.methods}
    except Exception as error:
        return GoalFacts(f"{' or '.join(first.methods)} raised {error!r}")
    if mismatch:
        return GoalFacts(mismatch)
    if all(np.array_equal(*each[: 2 * len(infos)].reshape(2, -1)) for each in singly.values()):
        return GoalFacts(f"{REWARD} gave the same rewards for another {DESIRED}")
    batched = []
    for name, wanted in singly.items():
        with contextlib.suppress(Exception):  # it takes one step at a time
            batched += [name] * np.allclose(first.call(name, True, *pairs), wanted, rtol=1e-6, atol=0)
    return GoalFacts(None, tuple(batched))
