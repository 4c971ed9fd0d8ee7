"""Compiles Python functions with Numba, and keeps the machine code on disk.

Numba caches beside the source file, or in the user's cache folder where that is read-only. It notices
edits only to a function's own file, so a kernel's name here carries a digest of every file that it can
reach: editing any of them compiles it afresh.
"""

import functools
import hashlib
import math
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from rlrun.numba_internals import cached_njit, is_compiled

F = TypeVar("F", bound=Callable[..., Any])

Record = Any  # One element of a structured array. Inside a kernel its fields are attributes.
Array = NDArray[Any]


def kernel(function: F) -> F:
    """Compiles `function` with exact floating-point arithmetic."""
    return _compile(function)


def lean_kernel(function: F) -> F:
    """A kernel that makes no arrays. Numba then need not count references, which makes calls cheaper."""
    return _compile(function, counted=False)


def fast_kernel(function: F) -> F:
    """Compiles `function`, letting sums be reordered so that they vectorise. NaN still propagates."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz"})


def inlined(function: F) -> F:
    """A kernel that is pasted into its callers, which saves counting references to its arrays."""
    return _compile(function, inline="always")


def specialise(template: F, **parts: Any) -> F:
    """Compiles the plain function `template` as a lean kernel, with `parts` in place of its global names.

    Passing kernels as arguments would read the same, but Numba cannot cache the result.
    """
    function = types.FunctionType(template.__code__, {**template.__globals__, **parts})
    owners = [f"{part.__module__}.{part.__qualname__}" for part in parts.values()]
    function.__qualname__ = f"{template.__name__}_{_digest(' '.join(owners).encode())}"
    return lean_kernel(cast(F, function))


def depends_on_source(function: Any) -> Any:
    """Marks a Numba overload or intrinsic, so that edits to its file recompile the kernels that call it."""
    function.sources = frozenset([getattr(function, "__wrapped__", function).__code__.co_filename])
    return function


def _compile(function: Any, counted: bool = True, **options: Any) -> Any:
    reached = [vars(value).get("sources", ()) for value in function.__globals__.values() if _is_code(value)]
    sources = frozenset([function.__code__.co_filename]).union(*reached)
    function.__qualname__ += "_" + _digest("".join(sorted(map(_file_digest, sources))).encode())
    compiled = cached_njit(function, counted, **options)
    compiled.sources = sources
    return compiled


def _is_code(value: Any) -> bool:
    return isinstance(value, types.FunctionType) or is_compiled(value)


@functools.cache
def _file_digest(path: str) -> str:
    return _digest(Path(path).read_bytes()) if Path(path).is_file() else ""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]


def aligned_zeros(shape: Any, dtype: Any = np.float32) -> Array:
    """Starts on a cache line, so that no vector load straddles two."""
    size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    skip = -room.ctypes.data % 64
    return room[skip : skip + size].view(dtype).reshape(shape)
