"""What an environment with goals tells a learner in hindsight, about goals that it was not given."""

from typing import NamedTuple

from rlrun.compiler.jit import Array

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"  # the keys of the observation
GOALS_PER_STEP = 16


class Relabelled(NamedTuple):
    """The latest steps of one episode, each with GOALS_PER_STEP goals that the episode achieved after it."""

    ahead: Array  # (step, goal): how many observations later that goal was the achieved one
    # (step, goal, n_step): the outcome for that goal, of the step and of those after it. Entries past the
    # last step mean nothing.
    rewards: Array
    terminated: Array
    paid: Array  # each step's real reward
    mismatch: str | None  # how the environment's methods contradicted what really happened, if they did
