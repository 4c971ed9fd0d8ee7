"""A user's own controller as a baseline: a plain function from an observation to an action."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.agents.base import Fixed, Policy, Setup
from rlrun.arguments import imported
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Noise
from rlrun.envs.convert.actions import Actions
from rlrun.errors import RunError, UserError


@dataclass(frozen=True)
class ControllerSettings:
    function: str | None

    def __post_init__(self) -> None:
        self.resolved()  # so that a sweep refuses it before any job

    def resolved(self) -> tuple[Callable[..., Any], bool]:
        """Imports the function. Returns it, and whether it takes a `mask` argument."""
        if not self.function:
            raise UserError("it needs a function of yours. Add agent.function=module:name")
        function = imported(self.function, name := f"agent.function={self.function}", "module:name")
        if isinstance(function, type):
            raise UserError(
                f"{name} is a class. Name a function, or an object's method as module:object.name"
            )
        signature = inspect.signature(function)
        takes_mask = "mask" in signature.parameters
        try:
            signature.bind("obs", **{"mask": None} if takes_mask else {})
        except TypeError:
            raise UserError(
                f"{name} takes {signature}, and should take one observation. "
                "Give its other arguments default values"
            ) from None
        return function, takes_mask


class FunctionPolicy(Policy):
    """Calls the user's function as a policy.

    The function takes and returns the environment's own values, so the converter is run backwards.
    """

    # A controller may keep state between calls, such as a sum of errors, which episodes must not share.
    one_at_a_time = True
    stored = {}
    scratch = ("function", "name", "takes_mask", "actions")

    def __init__(self, setup: Setup[ControllerSettings]) -> None:
        super().__init__(setup)
        self.name = f"agent.function={setup.settings.function}"
        self.function, self.takes_mask = setup.settings.resolved()
        self.actions = setup.converter.actions if setup.converter else Actions(setup.action_space)

    def act(self, obs: Array, noise: Noise, deterministic: bool) -> Array:
        layout, converter = self.setup.layout, self.setup.converter
        flat, masks = layout.flat(obs), layout.masks(obs)
        if converter and flat.shape[1:] != converter.obs_space.shape:  # `env.frame_stack` is for learners
            flat = flat[:, -1]
        members = converter.observations.members(flat) if converter else flat.copy()
        each_mask = [None] * len(obs) if masks is None else masks
        return np.array(list(map(self._action, members, each_mask)))

    def _action(self, obs: Any, mask: Array | None) -> Array:
        chosen = self.function(obs, mask=mask) if self.takes_mask else self.function(obs)
        try:
            action = self.actions.inward(chosen)
        except ValueError as reason:
            raise RunError(
                f"{self.name} gave {chosen!r:.80}, which is not in {self.actions.outside}: {reason}"
            ) from None
        if mask is not None and not self.actions.allowed(action[None], mask[None])[0]:
            raise RunError(
                f"{self.name} gave {chosen!r:.80}, which the mask forbids. "
                "To learn which actions are allowed, give the function an argument named `mask`"
            )
        return action


class Controller(Fixed):
    Settings, Policy = ControllerSettings, FunctionPolicy
    actions = ("discrete", "bounded", "unbounded")
    needs, takes_parts = "one player", True
