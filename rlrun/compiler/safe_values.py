"""The kinds of value that recorded code may use. Anything else keeps a run on PyTorch."""

import enum
import functools
import operator
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from rlrun.attributes import base_of
from rlrun.compiler.bytecode import Chain
from rlrun.compiler.guards import CONSTANTS
from rlrun.compiler.structs import HeldField, Method, NumberField, Struct

# Their code is not watched as it runs, so only what is listed here may be called.
LIBRARIES = sys.stdlib_module_names | {"torch", "numpy", "numba", "sympy", "mpmath", "typing_extensions"}
PURE_MODULES = {"torch", "math", "itertools", "typing", "contextlib", "abc"}
IMPURE_MODULES = (
    *("torch.random", "torch.serialization", "torch.jit", "torch.compiler", "torch._dynamo"),
    *("torch.amp", "torch.optim", "torch.utils.checkpoint"),
)
PARTLY_PURE_MODULES = ("numpy", "functools", "operator")  # of these, NumPy's ufuncs and PURE_FUNCTIONS
PURE_FUNCTIONS = [
    *(abs, all, any, bool, callable, dict, divmod, enumerate, filter, float, frozenset, int, isinstance),
    *(issubclass, iter, len, list, map, max, min, next, object, pow, range, reversed, round, set, slice),
    *(sorted, str, sum, super, tuple, type, zip),
    *(functools.partial, functools.reduce, operator.add, operator.mul, types.SimpleNamespace),
    *(np.arange, np.array, np.clip, np.linspace, np.ones, np.prod, np.zeros, np.float32, np.float64),
]
# Attributes that lead to a tensor's value, a file, a generator's seed, or any attribute at all.
IMPURE_NAMES = {
    *("numpy", "tolist", "data_ptr", "_version", "load", "save"),
    *("compile", "jit", "autocast", "checkpoint", "optim"),
    *("manual_seed", "seed", "initial_seed", "get_rng_state", "set_rng_state", "default_generator"),
    *("fork_rng", "__dict__", "__class__", "__globals__", "__closure__", "__getattribute__", "__setattr__"),
}
STATEFUL = (torch.Generator, torch.optim.Optimizer, torch.jit.ScriptModule, torch.jit.ScriptFunction)
CONTAINERS: tuple[Any, ...] = (tuple, frozenset, list, set, dict)
CONTAINERS += (type({}.keys()), type({}.values()), type({}.items()))
PLAIN: tuple[type, ...] = (torch.Tensor, enum.Enum, super, types.UnionType, types.GenericAlias)
PLAIN += (property, functools.cached_property, staticmethod, classmethod)  # watched when they run
PLAIN += (types.MemberDescriptorType, HeldField, NumberField)
FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, types.MethodDescriptorType)
_REPLACE = Chain._replace.__code__  # the same for every named tuple


def is_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES or module.startswith(("rlrun.compiler.", "namedtuple_"))


def is_ours(module: str) -> bool:
    return module.startswith("rlrun.")


def _module_of(value: Any) -> str:
    if isinstance(value, types.FunctionType):
        return value.__globals__.get("__name__", "")
    if isinstance(value, types.ModuleType):
        return value.__name__
    owner = getattr(value, "__objclass__", None) or getattr(value, "__self__", None)
    return getattr(value, "__module__", None) or (_module_of(owner) if isinstance(owner, type) else "")


def _is_listed(value: Any) -> bool:
    is_error = isinstance(value, type) and issubclass(value, Exception)
    is_of_tuple = isinstance(value, types.FunctionType) and value.__code__ is _REPLACE
    is_listed = isinstance(value, np.ufunc) or any(value is each for each in PURE_FUNCTIONS)
    return is_error or is_of_tuple or is_listed


def is_pure(value: Any) -> bool:
    """Whether a library's module, class or function is free of hidden state, and so safe to record."""
    module = _module_of(value)
    is_in_pure_module = module.partition(".")[0] in PURE_MODULES or module == "rlrun.compiler.live"
    return _is_listed(value) or (is_in_pure_module and not module.startswith(IMPURE_MODULES))


def is_safe(value: Any, lasting: bool) -> bool:
    if isinstance(value, (*STATEFUL, Method)):
        return False
    if isinstance(value, (*CONSTANTS, *CONTAINERS, *PLAIN)) or type(value).__name__ == "_tuplegetter":
        return True
    if isinstance(value, types.MethodType | functools.partial):
        return is_safe(value.func if isinstance(value, functools.partial) else value.__func__, lasting)
    if isinstance(value, Iterator):
        return not lasting
    if isinstance(value, (type, types.ModuleType, *FUNCTIONS)) and is_library(name := _module_of(value)):
        return is_pure(value) or (isinstance(value, types.ModuleType) and name in PARTLY_PURE_MODULES)
    if isinstance(value, types.FunctionType | types.ModuleType) or _is_listed(value):
        return True  # a function is watched when it runs
    kind = value if isinstance(value, type) else type(value)
    libraries = [each for each in kind.__mro__ if is_library(each.__module__)]
    is_visible = base_of(kind) or any(each.__module__.partition(".")[0] == "torch" for each in libraries)
    return issubclass(kind, Struct) or (bool(is_visible) and all(map(is_pure, libraries)))
