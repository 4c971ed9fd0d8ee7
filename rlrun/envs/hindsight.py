"""What an environment with goals tells a learner in hindsight, about goals that it was not given."""

from typing import NamedTuple

from rlrun.compiler.jit import Array
from rlrun.envs.layout import Layout

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"  # the keys of the observation
GOALS_PER_STEP = 16


def has_alike_goals(layout: Layout) -> bool:
    achieved, desired = map(layout.parts.get, (ACHIEVED, DESIRED))
    return bool(achieved and desired and achieved[:3] == desired[:3] and not desired.is_set)


class Relabelled(NamedTuple):
    """The latest steps of one episode, each with GOALS_PER_STEP goals that the episode achieved after it."""

    ahead: Array  # (step, goal): how many observations later that goal was the achieved one
    # (step, goal, n_step): the outcome for that goal, of the step and of those after it. Entries past the
    # last step mean nothing.
    rewards: Array
    terminated: Array
    paid: Array  # each step's real reward
    succeeded: bool  # whether the last step ended the task with `is_success`, where no method says so
    went_on: float  # the highest reward of a step that did not end the task
    mismatch: str | None  # how the environment's methods contradicted what really happened, if they did
