"""Compiles Python functions with Numba, and keeps the machine code on disk.

Numba caches beside the source file, or in the user's cache folder where that is read-only. It notices edits
only to a function's own file, so here machine code is filed under a fingerprint of all that it was built
from. That is taken at a kernel's first call, when Numba reads the same values.
"""

import inspect
import math
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from rlrun.compiler.fingerprint import digest, fingerprint
from rlrun.compiler.numba_internals import cached_njit, ignore_constants

F = TypeVar("F", bound=Callable[..., Any])

Record = Any  # One element of a structured array. Inside a kernel its fields are attributes.
Array = NDArray[Any]

_REORDERING = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: F) -> F:
    """Compiles `function` with exact floating-point arithmetic."""
    return _compile(function)


def lean_kernel(function: F) -> F:
    """A kernel that makes no arrays. Numba then need not count references, which makes calls cheaper."""
    return _compile(function, counted=False)


def general_kernel(function: F) -> F:
    """A lean kernel that is compiled once, whatever constants its many callers pass."""
    return ignore_constants(lean_kernel(function))


def fast_kernel(function: F) -> F:
    """Compiles `function`, letting sums be reordered so that they vectorise. NaN still propagates."""
    return _compile(function, fastmath=_REORDERING)


def parallel_kernel(function: F) -> F:
    """A fast kernel whose `numba.prange` loops are shared among threads."""
    return _compile(function, fastmath=_REORDERING, parallel=True)


def unlocked_kernel(function: F) -> F:
    """A kernel that lets go of the GIL, so that Python's threads can run it side by side."""
    return _compile(function, nogil=True)


def inlined(function: F) -> F:
    """A kernel that is pasted into its callers, which saves counting references to its arrays."""
    return _compile(function, inline="always")


def specialise(template: F, **parts: Any) -> F:
    """Compiles the plain function `template` as a lean kernel, with `parts` in place of its global names.

    Passing kernels as arguments would read the same, but Numba cannot cache the result.
    """
    names = template.__globals__ | parts
    function = types.FunctionType(template.__code__, names, None, template.__defaults__, template.__closure__)
    return lean_kernel(cast(F, function))


def depends_on_source(function: Any) -> Any:
    """Marks a Numba overload or intrinsic, so that any edit to its file recompiles the kernels that call it.

    Overloads that other packages add to it are taken to be for their own types, and recompile nothing.
    """
    source = Path(inspect.unwrap(function).__code__.co_filename)
    function.source_digest = digest(source.read_bytes()) if source.is_file() else ""
    return function


def _compile(function: Any, counted: bool = True, fastmath: Any = False, **options: Any) -> Any:
    # If it were not given, `fastmath` would come from whichever caller happened to be compiled first.
    compiled = cached_njit(function, fingerprint, counted, fastmath=fastmath, **options)
    compiled.sources = frozenset([function.__code__.co_filename])  # only our kernels have this
    return compiled


@lean_kernel
def copy_into(target: Array, source: Array) -> None:
    """Copies one contiguous array into another, since `target[:] = source` takes seconds to compile.

    `source` must have at least as many elements as `target`.
    """
    flat_target, flat_source = target.reshape(target.size), source.reshape(source.size)
    for i in range(len(flat_target)):
        flat_target[i] = flat_source[i]


def aligned_zeros(shape: Any, dtype: Any = np.float32) -> Array:
    """An array of zeros that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    skip = -room.ctypes.data % 64
    return room[skip : skip + size].view(dtype).reshape(shape)
