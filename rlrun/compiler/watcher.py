"""Makes sure that a recording has frozen no Python state.

As each Python function starts, its bytecode says which names and attributes it can read. Each value that
those lead to must be of a kind that is known to be safe, or the function does not run. Each is then guarded:
if one is ever replaced, the tape is recorded again.
"""

import builtins
import contextlib
import dataclasses
import functools
import gc
import itertools
import signal
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

import torch

from rlrun.attributes import attributes_of
from rlrun.compiler.bytecode import Chain, assignments, line_of, nested_codes, reads_of
from rlrun.compiler.guards import ABSENT, CONSTANTS, Guards
from rlrun.compiler.live import Unrecordable
from rlrun.compiler.numbers import Number
from rlrun.compiler.safe_values import (
    CONTAINERS,
    IMPURE_NAMES,
    PURE_MODULES,
    is_library,
    is_ours,
    is_pure,
    is_safe,
)
from rlrun.compiler.structs import NumberField


def _items(container: Any) -> list[Any]:
    return [*container, *(container.values() if isinstance(container, dict) else ())]


def _own_classes(value: Any) -> list[type]:
    kind = value if isinstance(value, type) else type(value)
    return [each for each in kind.__mro__ if not is_library(each.__module__)]


def _functions_in(values: Any) -> list[Any]:
    holders = "fget", "fset", "__func__", "func"
    parts = [part for value in values for part in (value, *(getattr(value, name, None) for name in holders))]
    return [part for part in parts if isinstance(part, types.FunctionType)]


def _names_in(functions: list[Any]) -> set[str]:
    return {name for each in functions for code in nested_codes(each.__code__) for name in code.co_names}


def _is_in_signal_handler(frame: FrameType) -> bool:
    handlers = map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))
    codes = {getattr(each, "__code__", None) for each in handlers}
    return any(each.f_code in codes for each, _ in traceback.walk_stack(frame))


@dataclasses.dataclass
class _Call:
    """A running function, and the values that have been checked for it."""

    code: CodeType
    is_users: bool
    seen: dict[tuple[int, bool], Any] = dataclasses.field(default_factory=dict)


class Watcher:
    def __init__(self, function: Any, guards: Guards, paused: Callable[[], Any]) -> None:
        self.guards, self.paused = guards, paused
        self.lasting: dict[int, Any] = {}  # objects that were there before the recording
        self.expected: set[CodeType] = set()  # the code of the functions among them, and of their classes
        self.settled: set[int] = set()  # the lists and dicts among frozen settings
        self.calls: dict[FrameType, _Call] = {}
        self.type_test, self.has_numbers = "", False  # a user's type test could detect a Number
        self.error: BaseException | None = None  # the first that was raised
        self._hold(function)

    def run(self, function: Callable[[], object]) -> None:
        tracer, was_collecting = sys.gettrace(), gc.isenabled()
        gc.disable()  # it would run others' finalisers in the midst of the function
        sys.settrace(self._on_call)
        try:
            function()
        finally:
            sys.settrace(tracer)
            if was_collecting:
                gc.enable()
        if self.error:  # it may be the recording's doing, so no `except` may catch it
            raise self.error

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        module, frame.f_trace_lines = frame.f_globals.get("__name__", ""), False
        if not is_library(module) and frame not in self.calls and not _is_in_signal_handler(frame):
            with self._checking():
                self._check(frame, _Call(frame.f_code, not is_ours(module)))
        return self._on_event if frame in self.calls or frame.f_back in self.calls else None

    def _on_event(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "return" and frame.f_back in self.calls:
            with self._checking():
                call = self.calls[frame.f_back]
                self.guards.is_inside = not call.is_users
                self._use(value, call, Chain(None, (), frame.f_back.f_lineno), False, after_call=True)
        is_error = event == "exception" and value[0] not in (StopIteration, GeneratorExit)
        if is_error and frame in self.calls and self.calls[frame].is_users:
            self.error = self.error or value[1]
        return self._on_event

    @contextlib.contextmanager
    def _checking(self) -> Iterator[None]:
        try:
            with self.paused():
                yield
        except Unrecordable as error:
            self.error = self.error or error
            raise

    def _check(self, frame: FrameType, call: _Call) -> None:
        code, values = frame.f_code, frame.f_locals
        self.calls[frame], reads, self.guards.is_inside = call, reads_of(code), not call.is_users
        if code not in self.expected:
            raise Unrecordable(f"a hook or a callback ({line_of(code, code.co_firstlineno)})")
        impure = [
            (name, chain.line) for chain in reads.chains for name in IMPURE_NAMES.intersection(chain.names)
        ]
        for name, line in reads.forbidden + impure * call.is_users:
            if name.partition(".")[0] not in PURE_MODULES:
                raise Unrecordable(f"`{name}` ({line_of(code, line)})")
        if call.is_users and reads.type_tests:
            self.type_test = f"`{reads.type_tests[0][0]}` ({line_of(code, reads.type_tests[0][1])})"
        for chain in reads.chains:
            if chain.is_global and chain.root:
                value = frame.f_globals.get(chain.root, ABSENT)
                if call.is_users:
                    self.guards.entry(frame.f_globals, chain.root, self._place(chain, call))
                    own = _functions_in(_members(frame.f_globals))
                    self._refuse_assigned(own, chain.root, True, chain, call)
                value = vars(builtins).get(chain.root) if value is ABSENT else value
                self._follow(value, chain.names, call, chain, True)
            elif chain.root in values:
                self._follow(values[chain.root], chain.names, call, chain, False)
        for value in values.values():
            self._use(value, call, Chain(None, (), code.co_firstlineno), False)

    def _follow(self, value: Any, names: tuple[str, ...], call: _Call, chain: Chain, lasting: bool) -> None:
        """Checks and guards each step of the attribute chain `value.first.second`, and so on."""
        if not names:
            return self._use(value, call, chain, lasting)
        lasting = self._admit(value, call, chain, lasting)
        if isinstance(value, CONTAINERS):
            self._use(value, call, chain, lasting)
        if isinstance(value, (*CONSTANTS, torch.Tensor)) or (
            isinstance(value, types.ModuleType) and is_pure(value)
        ):
            return None
        name, classes = names[0], _own_classes(value)
        held = vars(value) if isinstance(value, types.ModuleType) else attributes_of(value)
        found = [each[name] for each in (held, *map(vars, classes)) if name in each]
        is_frozen = getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False)
        is_derived = is_frozen and any(isinstance(each, functools.cached_property) for each in found)
        if lasting and not is_derived and not any(isinstance(each, NumberField) for each in found):
            self.guards.attribute(value, name, self._place(chain, call))
            if call.is_users and not any(isinstance(each, torch.nn.Module) for each in found):
                own = [vars(kind).values() for kind in classes if not is_ours(kind.__module__)]
                self._refuse_assigned(_functions_in(itertools.chain(*own)), name, False, chain, call)
        for each in found:
            if is_frozen and isinstance(each, CONTAINERS):  # a setting that is a list
                self.settled.add(id(each))
            self._follow(each, names[1:], call, chain, lasting or each is not held.get(name))
        return None

    def _use(self, value: Any, call: _Call, chain: Chain, lasting: bool, after_call: bool = False) -> None:
        """Checks a value that the function holds, and every attribute of it that the function could read."""
        self.has_numbers |= call.is_users and isinstance(value, Number)
        if self.has_numbers and self.type_test:
            raise Unrecordable(f"a test of type beside a number that changes: {self.type_test}")
        if isinstance(value, CONSTANTS) or (id(value), after_call) in call.seen:
            return
        lasting = self._admit(value, call, chain, lasting)
        if isinstance(value, torch.Tensor):
            return
        is_settled, call.seen[id(value), after_call] = id(value) in self.settled, value
        items: list[Any] = []
        if isinstance(value, CONTAINERS):
            items = _items(value)
            self.guards.name_place(value, self._place(chain, call))
            is_changeable = lasting and isinstance(value, list | set | dict) and not is_settled
            if is_changeable and call.is_users and any(isinstance(item, int | float) for item in items):
                raise Unrecordable(
                    f"a {type(value).__name__} of numbers, which can change: {self._place(chain, call)}"
                )
        elif isinstance(value, Iterator):
            items = [each for each in gc.get_referents(value) if isinstance(each, (*CONTAINERS, Iterator))]
        for item in items if not isinstance(value, types.GeneratorType) else ():
            self._use(item, call, chain, lasting, after_call)
        reads = reads_of(call.code)
        for each in reads.suffixes if after_call else reads.loose:
            self._follow(value, each.names, call, each, lasting)

    def _admit(self, value: Any, call: _Call, chain: Chain, lasting: bool) -> bool:
        """Raises unless `value` is of a safe kind. Returns whether it was there before the recording."""
        if lasting := lasting or id(value) in self.lasting:
            self._hold(value)
        if not is_safe(value, lasting):
            raise Unrecordable(f"Python state that can change: {self._place(chain, call)}")
        return lasting

    def _hold(self, value: Any) -> None:
        """Guards the parts of a lasting object that PyTorch or Python reads without the code naming them."""
        if isinstance(value, CONSTANTS) or id(value) in self.lasting:
            return
        self.lasting[id(value)], parts, was_inside = value, [], self.guards.is_inside
        self.guards.is_inside |= isinstance(value, torch.nn.Module) and is_ours(type(value).__module__)
        if isinstance(value, torch.Tensor):
            self.guards.tensor(value)
        elif isinstance(value, CONTAINERS):
            parts = _items(value)
            self.guards.contents(value)
        elif isinstance(value, torch.nn.Module | torch.distributions.Distribution):
            parts = self.guards.torch_object(value)
        elif isinstance(value, types.MethodType):
            parts = [value.__func__, value.__self__]
        elif isinstance(value, functools.partial):
            parts = [value.func, value.args, value.keywords]
        elif isinstance(value, types.FunctionType):
            self.expected.update(nested_codes(value.__code__))
            parts = [value.__defaults__, value.__kwdefaults__, *self.guards.closure(value)]
        for kind in _own_classes(value):
            if id(kind) not in self.lasting or kind is value:
                parts += [kind, *_functions_in(vars(kind).values())]
        for part in parts:
            self._hold(part)
        self.guards.is_inside = was_inside

    def _refuse_assigned(self, functions: Any, name: str, is_global: bool, chain: Chain, call: _Call) -> None:
        """Refuses a name that a user's function assigns after construction.

        Recording again at each change would be correct, but slower than PyTorch.
        """
        makers = [each for each in functions if each.__name__ in ("__init__", "__post_init__")]
        others = [each for each in functions if each not in makers]
        helpers = _names_in(makers) - _names_in(others)
        for function in others:
            line = assignments(function.__code__).get((name, is_global))
            if line and function.__name__ not in helpers:
                setter = f"{function.__name__} sets in line {line}"
                raise Unrecordable(f"Python state, which {setter}: {self._place(chain, call)}")

    @staticmethod
    def _place(chain: Chain, call: _Call) -> str:
        name = ".".join(filter(None, [chain.root, *chain.names])) or "a value"
        return f"`{name}` ({line_of(call.code, chain.line)})"


def _members(names: dict[str, Any]) -> Iterator[Any]:
    """A module's own functions and methods."""
    for value in list(names.values()):
        if isinstance(value, type | types.FunctionType) and value.__module__ == names.get("__name__"):
            yield from vars(value).values() if isinstance(value, type) else [value]
