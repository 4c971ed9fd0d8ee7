"""Saves and restores an object's state: what its class declares or, for a user's class, all attributes."""

import operator
import sys
from collections import deque
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np

from rlrun import attributes
from rlrun.attributes import is_tensor, to_numpy
from rlrun.capture import UNREGISTERED, Capture, Unsaveable, plain_form
from rlrun.errors import UserError
from rlrun.restore import Restore


class Misfit(UserError):
    """A stored state lacks an entry, has one too many, or has one of another shape."""

    def __init__(self, problem: str, *path: object) -> None:
        super().__init__(f"its {'.'.join(map(str, path))} {problem}")
        self.problem, self.path = problem, path


class Stateful:
    """An object that can save and load its state.

    A subclass's `stored`, `varying`, `optional` and `scratch` add to those of its base classes.
    """

    # Maps each stored name to the attribute that holds it. The names are part of the file format.
    stored: ClassVar[Mapping[str, str]] = {}
    varying: ClassVar[tuple[str, ...]] = ()  # stored names whose shape changes during a run
    optional: ClassVar[tuple[str, ...]] = ()  # stored names that are left out when the attribute is None
    # A user's subclass also saves every other attribute, apart from these.
    scratch: ClassVar[tuple[str, ...]] = ("_built_at_first", "_secrets")
    # More types to skip, besides functions, loggers and files.
    _holds_no_state: ClassVar[tuple[type, ...]] = ()

    def state_dict(self) -> dict[str, Any]:
        """The state, which may share memory with this object."""
        stored, varying, _ = _declared(type(self))
        state = {}
        for name, attribute in _present(self, stored).items():
            value = operator.attrgetter(attribute)(self)
            state[name] = _stored_form(value) if name not in varying or type(value) is deque else value
        if _is_users(self):
            state |= {_beside(name, stored): value for name, value in _captured(self).items()}
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        stored, varying, _ = _declared(type(self))
        wanted = list(present := _present(self, stored))
        if stored and _is_users(self):  # a subclass's other attributes may come and go, but not its modules
            added = added_attributes(self)
            wanted += [_beside(name, stored) for name in added if hasattr(added[name], "state_dict")]
        require_names(wanted, [name for name in state if name in wanted or not _is_users(self)])
        for name, attribute in present.items():
            current, saved = operator.attrgetter(attribute)(self), state[name]
            if name not in varying:
                saved = _inside(name, _restore_strictly, current, saved)
            elif type(current) is deque:
                saved = Restore().value(current, saved)
            if saved is not current:
                setattr(self, attribute, saved)
        own = {key.removeprefix("own "): state[key] for key in state if key not in stored}
        Restore(self, for_user=True, secrets=_secrets(self)).attributes(own)


def _secrets(owner: Stateful) -> dict[str, str]:
    """The secrets that the owner's config gave it. An agent or a policy has them in its setup."""
    return vars(owner).get("_secrets") or getattr(vars(owner).get("setup"), "secrets", {})


def _captured(owner: Stateful) -> dict[str, Any]:
    """Saves the attributes that a user's subclass added.

    Loading fills in a new instance, so it cannot restore some objects that are created during training. The
    first call, before training, notes which objects a new instance has.
    """
    setup = vars(owner).get("setup")
    given = [getattr(setup, "settings", None), *getattr(setup, "explore", ())]
    exempt = (*owner._holds_no_state, *filter(None, [getattr(owner, "Settings", None)]))
    capture = Capture(owner, given, exempt, _secrets(owner))
    state = capture.attributes(added_attributes(owner))
    for place in capture.fill_in_only - vars(owner).setdefault("_built_at_first", capture.fill_in_only):
        problem = "was created during training, so loading could not create it again"
        raise Unsaveable(owner, place, problem, "Create it in __init__.")
    return state


def _declared(kind: type) -> tuple[dict[str, str], set[str], set[str]]:
    classes = [vars(each) for each in reversed(kind.__mro__)]
    ours = [each for each in classes if _is_ours(each.get("__module__", ""))]
    return (
        {name: attribute for each in ours for name, attribute in each.get("stored", {}).items()},
        {name for each in ours for name in each.get("varying", ())},
        {name for each in classes for name in each.get("scratch", ())},
    )


def _present(owner: Stateful, stored: Mapping[str, str]) -> dict[str, str]:
    ours = [vars(kind) for kind in type(owner).__mro__ if _is_ours(kind.__module__)]
    optional = {name for each in ours for name in each.get("optional", ())}
    return {
        name: attribute
        for name, attribute in stored.items()
        if name not in optional or getattr(owner, attribute) is not None
    }


def _is_ours(module: str) -> bool:
    return module.startswith("rlrun.")


def _is_users(owner: object) -> bool:
    return not _is_ours(type(owner).__module__)


def _beside(attribute: str, stored: Mapping[str, str]) -> str:
    return f"own {attribute}" if attribute in stored else attribute


def added_attributes(owner: Stateful) -> dict[str, Any]:
    """The owner's attributes that are listed in neither `stored` nor `scratch`."""
    stored, _, scratch = _declared(type(owner))
    # A property called `_stored_x` gives the stored form of the attribute `_x`.
    known = scratch | {
        each.partition(".")[0] for name in stored.values() for each in (name, name.removeprefix("_stored"))
    }
    return {name: value for name, value in vars(owner).items() if name not in known}


def _weights(network: Any) -> dict[str, np.ndarray]:
    """A network's weights as NumPy arrays, so that a checkpoint can be read without PyTorch."""
    return {name: to_numpy(weights) for name, weights in network.state_dict().items()}


def _has_users_part(network: Any) -> bool:
    return any(not type(part).__module__.startswith(("rlrun.", "torch.")) for part in network.modules())


def _stored_form(value: Any) -> Any:
    if is_module(value):
        return _weights(value) | (Capture(value).beside_weights(value) if _has_users_part(value) else {})
    return [_stored_form(item) for item in value] if isinstance(value, list) else plain_form(value)


def _restore_strictly(current: Any, saved: Any) -> Any:
    if is_module(current):
        if _has_users_part(current) and isinstance(saved, dict):
            Restore(current, for_user=True).beside_weights(current, saved)
            saved = {name: weights for name, weights in saved.items() if name != UNREGISTERED}
        require_alike(_weights(current), saved)
        current.load_state_dict({name: sys.modules["torch"].tensor(array) for name, array in saved.items()})
    elif hasattr(current, "load_state_dict"):
        if not isinstance(saved, dict):
            raise Misfit(f"is {_described(saved)}, and here it is a section")
        current.load_state_dict(saved)
    elif isinstance(current, list) and isinstance(saved, list) and len(current) == len(saved):
        current[:] = [_inside(i, _restore_strictly, current[i], item) for i, item in enumerate(saved)]
    else:
        require_alike(plain_form(current), saved)
        return Restore().value(current, saved)
    return current


def require_names(wanted: Collection[Any], saved: Collection[Any]) -> None:
    for name in [*wanted, *saved]:
        if (name in wanted) != (name in saved):
            raise Misfit("is missing" if name in wanted else "has no place here", name)


def require_alike(wanted: Any, saved: Any) -> None:
    """Raises unless two states have the same entries, of the same shapes."""
    if _described(wanted) != _described(saved):
        raise Misfit(f"is {_described(saved)}, and here it is {_described(wanted)}")
    if isinstance(wanted, dict):
        require_names(wanted, saved)
    for key in wanted if isinstance(wanted, dict) else range(len(wanted)) if type(wanted) is list else ():
        _inside(key, require_alike, wanted[key], saved[key])


def _inside(key: object, action: Any, current: Any, saved: Any) -> Any:
    try:
        return action(current, saved)
    except Misfit as misfit:
        raise Misfit(misfit.problem, key, *misfit.path) from None


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray) or is_tensor(value):
        return f"{tuple(value.shape)} of {value.dtype}"
    if isinstance(value, list | tuple):
        return f"a list of {len(value)}"
    return "absent" if value is None else "a section" if isinstance(value, dict) else "a single value"


def is_module(value: Any) -> bool:
    return attributes.is_module(value) and not isinstance(value, Stateful)
