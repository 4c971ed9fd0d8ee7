"""Declares, beside a setting, what else a run needs for that setting to have an effect."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rlrun.errors import UserError


class UnusedKeys(UserError):
    """The error for keys that a run lacks or does not use. A sweep leaves such keys out of the job."""

    def __init__(self, keys: dict[str, str], message: str = "") -> None:
        super().__init__(message or "\n".join(keys.values()))
        self.keys = keys  # each dotted key, with its line of the message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.keys, str(self))


@dataclass(frozen=True)
class Parts:
    """The parts of a run that a switch may depend on. Their types belong to the layers above."""

    agent: Any  # the class; with independent learners, that of each player
    setup: Any  # the agent's `Setup`
    env: Any  # the `EnvSpec`
    run: Any  # the `RunSettings`

    @property
    def has_users_code(self) -> bool:
        """Whether the agent or its strategy is a user's class, which may read any curve or the network."""
        return not all(kind.__module__.startswith("rlrun.") for kind in (self.agent, self.setup.explore[0]))


@dataclass(frozen=True)
class Needs:
    """A condition that a setting needs in order to have an effect.

    It goes in the field's outermost `Annotated`. On a section, it applies to all of its keys:

    atoms: Annotated[Int, Needs("agent.distributional=true", lambda own, parts: own.distributional)]
    """

    switch: str  # completes "it needs ...", with what to type if there is such a thing
    is_on: Callable[[Any, Parts], object]  # called with the dataclass that has the field

    def for_key(self, key: str) -> str:
        """The switch's text for this key, with `{section}` replaced by the key's section."""
        return self.switch.replace("{section}", key.rpartition(".")[0])


@functools.cache
def switches_of(schema: type) -> dict[str, list[Needs]]:
    """The switches that each field of a dataclass declares."""
    hints = {field.name: field.type for field in dataclasses.fields(schema)}
    for owner in reversed(schema.__mro__):
        try:
            hints |= inspect.get_annotations(owner, eval_str=True)
        except NameError:  # a user's class may name a type that is local to a function
            continue
    return {
        field.name: [note for note in getattr(hints[field.name], "__metadata__", ()) if type(note) is Needs]
        for field in dataclasses.fields(schema)
    }


def switch_off(settings: Any, path: list[str], parts: Parts) -> Needs | None:
    """The first switch that is off on the path to a setting, if any. Later switches are not evaluated."""
    for name in path:
        schema: type = type(settings)
        if not dataclasses.is_dataclass(schema) or name not in (declared := switches_of(schema)):
            break
        for needs in declared[name]:
            if not needs.is_on(settings, parts):
                return needs
        settings = getattr(settings, name)
    return None
