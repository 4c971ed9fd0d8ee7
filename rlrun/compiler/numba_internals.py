"""All that rlrun takes from Numba's private parts. pyproject.toml bounds its version."""

import contextlib
import hashlib
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from filelock import FileLock
from numba import types
from numba.core import caching, cgutils, config, event, sigutils
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate

__all__ = [
    "AttributeTemplate",
    "cached_njit",
    "cgutils",
    "compile_options",
    "event",
    "ignore_constants",
    "is_compiled",
    "overloads_of",
]

Fingerprint = Callable[[Any], tuple[str | None, list[Any]]]  # a kernel's digest, and what it can reach


def cached_njit(function: Any, fingerprint: Fingerprint, counted: bool, **options: Any) -> Any:
    """Compiles with our cache. Unless `counted`, references are not counted, and it may make no arrays."""
    compiled = numba.njit(error_model="numpy", _nrt=counted, **options)(function)
    if is_compiled(compiled):  # it is not under NUMBA_DISABLE_JIT
        compiled._cache = _KeyedCache(compiled, fingerprint)
    return compiled


def ignore_constants(kernel: Any) -> Any:
    """Stops Numba from compiling `kernel` anew for each integer constant that a caller passes."""
    if is_compiled(kernel):
        template = kernel.get_call_template
        kernel.get_call_template = lambda args, keywords: template([*map(types.unliteral, args)], keywords)
    return kernel


def is_compiled(value: Any) -> bool:
    return isinstance(value, Dispatcher)


def compile_options(kernel: Any) -> list[Any]:
    """All that shapes a kernel's machine code, besides its function, Numba's version and the CPU."""
    fixed = [] if kernel._can_compile else [str(signature) for signature in kernel.nopython_signatures]
    settings = config.BOUNDSCHECK, int(config.OPT), config.LOOP_VECTORIZE, config.SLP_VECTORIZE
    return [sorted(kernel.targetoptions.items()), kernel.locals, fixed, settings, np.__version__]


def overloads_of(function: Any) -> list[Any]:
    """The functions that are decorated with `@overload(function)`."""
    known = callable(function) and isinstance(function, Hashable)
    kind = cpu_target.typing_context._lookup_global(function) if known else None
    return [each._overload_func for each in getattr(kind, "templates", ()) if hasattr(each, "_overload_func")]


class _KeyedCache(caching.NullCache):
    """Files each of a kernel's signatures under a name that says what it was built from."""

    def __init__(self, kernel: Any, fingerprint: Fingerprint) -> None:
        self.kernel, self.fingerprint = kernel, fingerprint
        self.files: dict[Any, Any] = {}  # by signature

    @property
    def cache_path(self) -> str | None:
        return next((files.cache_path for files in self.files.values()), None)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()  # which registers the overloads that have been imported
        digest, reached = self.fingerprint(self.kernel)
        arguments = sigutils.normalize_signature(signature)[0]
        key = hashlib.sha256(repr([digest, *map(_spelled_out, arguments)]).encode()).hexdigest()[:16]
        # Both the files and the symbols in them take this name, so that no two variants can be mixed up.
        function = self.kernel.py_func
        function.__qualname__ = f"{function.__code__.co_name}_{key}"
        # Numba cannot link a recursive call to code that it has loaded from disk.
        if digest and self.kernel not in reached and not any(map(_holds_code, arguments)):
            with contextlib.suppress(RuntimeError):  # it was typed at a prompt, or no folder can be written
                self.files[signature] = _Files(function)
        files = self.files.get(signature)
        loaded = files.load_overload(signature, context) if files else None
        if loaded is None:
            for callee in filter(is_compiled, reached):
                self._take_over(callee)
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if (files := self.files.get(signature)) and not _linked_late(compiled):
            # Two processes that cache one kernel for different CPUs at once can each file it as the other's.
            with FileLock(Path(files.cache_path) / ".lock"):
                files.save_overload(signature, compiled)

    def _take_over(self, callee: Any) -> None:
        """A user's `numba.njit(cache=True)` could bring stale code into the kernel that calls it."""
        if isinstance(callee._cache, caching.FunctionCache):
            callee._cache = _KeyedCache(callee, self.fingerprint)
            if callee.stats.cache_hits:
                callee.recompile()


class _Files(caching.FunctionCache):
    """Numba's cache, less its own checks for freshness, which the files' name has made needless."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = None

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return signature, codegen.magic_tuple()


def _spelled_out(kind: Any) -> Any:
    """Describes a type in full, since Numba sees no change in a named tuple whose fields change places."""
    if not isinstance(kind, types.BaseTuple):
        return str(kind)
    named = isinstance(kind, types.BaseNamedTuple)
    names = [kind.instance_class.__module__, kind.instance_class.__qualname__, *kind.fields] if named else []
    return [*names, *map(_spelled_out, kind.types)]


def _holds_code(kind: Any) -> bool:
    """Whether an argument's type holds a module or a function, which is frozen in unseen by a fingerprint."""
    if isinstance(kind, types.BaseTuple):
        return any(map(_holds_code, kind.types))
    return isinstance(kind, types.Module | types.Callable)


def _linked_late(compiled: Any) -> bool:
    """Whether the code calls a recursive kernel by a late link, which may crash if loaded from disk."""
    names = (variable.name for variable in compiled.library._final_module.global_variables)
    return any(name.startswith(".numba.unresolved") for name in names)
