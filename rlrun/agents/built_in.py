"""Detects agents and components that a user has changed, because no kernel may replace those."""

from types import FunctionType

from rlrun.compiler.structs import Method


def is_built_in(value: object) -> bool:
    """Whether the class of `value` is rlrun's own, with no method replaced on the class or the object."""
    kind = value if isinstance(value, type) else type(value)
    ours = [each for each in kind.__mro__ if each.__module__.startswith("rlrun.")]
    members = [pair for each in ours for pair in vars(each).items() if not pair[0].startswith("__")]
    methods = [getattr(value, name) for name, held in members if isinstance(held, FunctionType | Method)]
    return kind in ours and all(map(_is_ours, methods))


def _is_ours(method: object) -> bool:
    """Whether a method is rlrun's own, judged by its globals, which `functools.wraps` does not copy.

    A few of rlrun's methods are wrapped in a decorator from torch or contextlib.
    """
    function = getattr(method, "__func__", method)
    home = getattr(function, "__globals__", {}).get("__name__", "").partition(".")[0]
    return isinstance(function, Method) or home in ("rlrun", "torch", "contextlib")
