"""All that rlrun takes from Numba's private parts. pyproject.toml bounds its version."""

import functools
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import cgutils, event

__all__ = ["cached_njit", "cgutils", "event", "is_compiled"]


def cached_njit(function: Any, counted: bool, **options: Any) -> Any:
    """Unless `counted`, the function may make no arrays, and references to them are not counted."""
    compiled = numba.njit(cache=True, error_model="numpy", _nrt=counted, **options)(function)
    if cache := getattr(compiled, "_cache", None):  # there is none under NUMBA_DISABLE_JIT
        cache.save_overload = functools.partial(_save_in_turn, cache)
    return compiled


def _save_in_turn(cache: Any, *compiled: Any) -> None:
    """Two processes that cache one kernel for different types at once can each file it as the other's."""
    with FileLock(Path(cache.cache_path) / ".lock"):
        type(cache).save_overload(cache, *compiled)


def is_compiled(value: Any) -> bool:
    return type(value).__module__.startswith("numba.core")
