"""Pairs each step with the action taken after it, as SARSA needs."""

from collections.abc import Callable
from typing import Any

from rlrun.agents.base import Component
from rlrun.compiler.jit import Array
from rlrun.envs.base import Step

Transition = tuple[Array, Array, Step, Array]  # observations, actions, their step, the next actions


class NextActions(Component):
    stored, varying = {"waiting": "waiting"}, ("waiting",)

    def __init__(self) -> None:
        self.waiting: tuple[Array, Array, tuple[Any, ...]] | None = (
            None  # the last step, in the episodes that went on
        )

    def complete(
        self, obs: Array, actions: Array, step: Step, act: Callable[[Array], Array]
    ) -> list[Transition]:
        """Returns the transitions that this step completes, oldest first. Only their `valid` rows count."""
        complete = []
        if self.waiting is not None:
            last_obs, last_actions, last_step = self.waiting
            complete.append((last_obs, last_actions, Step(*last_step), actions))
        going_on = step.valid
        if step.ended.any():
            # After a time limit no action is taken, so `act` says which would have been.
            next_actions = act(step.obs) if step.truncated.any() else actions
            complete.append((obs, actions, step._replace(valid=step.ended), next_actions))
            going_on = step.valid & ~step.ended
        arrays = step._replace(valid=going_on)[: Step._fields.index("metrics")]
        self.waiting = (obs, actions, arrays) if going_on.any() else None
        return complete

    def abandon_episodes(self) -> None:
        self.waiting = None
