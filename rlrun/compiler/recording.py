"""Runs a PyTorch function once, and turns the operations that it calls into instructions.

Its operations really run, which gives their shapes. Only its writes are left out, so nothing outside changes.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rlrun.compiler.bytecode import line_of
from rlrun.compiler.guards import Guards
from rlrun.compiler.instructions import DOUBLE, Instruction, Kind
from rlrun.compiler.jit import Array
from rlrun.compiler.live import RECORDER, Unrecordable, unwatched
from rlrun.compiler.lowering import Lowering
from rlrun.compiler.numbers import Number
from rlrun.compiler.operations import FUNCTIONS, OPERATIONS
from rlrun.compiler.primitives import Elementwise, Primitive, fused_adam
from rlrun.compiler.safe_values import is_library, is_ours
from rlrun.compiler.torch_internals import DispatchMode, composite
from rlrun.compiler.watcher import Watcher

ALIASES = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes")  # views that ATen does not declare
# These hand a tensor's value to Python, where a tape could not follow it.
VALUE_READERS = {
    *("item", "tolist", "numpy", "data_ptr", "untyped_storage", "storage", "apply_", "map_"),
    *("__bool__", "__int__", "__float__", "__index__", "__array__", "__dlpack__", "__repr__", "__format__"),
    *("__contains__", "__deepcopy__", "__reduce_ex__"),
}
FROM_DATA = ("tensor", "as_tensor", "asarray", "new_tensor", "new")
NEW_SHAPES = ("squeeze_", "unsqueeze_", "t_", "transpose_")
A_VALUE = "a Python branch on a value that changes, or a Python number made of one"

_one_at_a_time = threading.RLock()  # a recording sets defaults that are the whole process's


class Recorder(DispatchMode):
    def __init__(self, draws: tuple[int, Array] | None, bfloat16: bool) -> None:
        super().__init__()
        self.tape = Lowering(draws and (draws[0], torch.from_numpy(draws[1])), bfloat16)

    def dispatch(self, operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return operation(*args, **kwargs) if RECORDER.get() is None else self._lower(operation, args, kwargs)

    @unwatched
    def _lower(self, operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, full_name = operation.overloadpacket.__name__, operation.__name__
        if kwargs.pop("generator", None) is not None:
            raise Unrecordable("a random generator of its own")
        if "out" in kwargs or operation.namespace != "aten":
            raise Unrecordable(f"the operation {operation}")
        if name == "copy_":
            return self._copy(*args[:2])
        if name == "_fused_adam_":
            with paused():
                return fused_adam(self.tape, *args, **kwargs)
        key = full_name if full_name in OPERATIONS else name
        if rule := OPERATIONS.get(key) if key == full_name or not composite(operation) else None:
            if not isinstance(rule, Primitive | Elementwise):
                with self:
                    return rule(*args, **kwargs)
            with paused():
                out: Any = operation(*args, **kwargs)
                if isinstance(rule, Primitive) and not isinstance(out, Tensor):  # it has several results
                    for each, value in zip(out, rule.lower(self.tape, out, *args, **kwargs), strict=True):
                        if each is not None:
                            self.tape.bind(each, value)
                # With a mask for an index, that there are no entries is only true of these values.
                elif out.numel() or name == "index":
                    named = [key] * isinstance(rule, Elementwise)
                    self.tape.bind(out, rule.lower(*named, self.tape, out, *args, **kwargs))
            return out
        if in_parts := composite(operation):
            with self:
                return in_parts(*args, **kwargs)
        if operation.is_view or name in ALIASES or (name in NEW_SHAPES and self._is_intermediate(args[0])):
            return operation(*args, **kwargs)
        with self:
            return _in_terms_of_others(name, args, kwargs)

    def _copy(self, target: Tensor, source: Any) -> Tensor:
        with paused():
            if not isinstance(source, Tensor):
                self.tape.assign(target, self.tape.constant(source, DOUBLE))
            else:
                self.tape.assign(target, self.tape.cast(source.expand(target.shape), target.dtype))
            return target.copy_(source) if self._is_intermediate(target) else target

    def _is_intermediate(self, tensor: Tensor) -> bool:
        with paused():
            return tensor.untyped_storage().data_ptr() in self.tape.values

    # What live.py and structs.py ask of a recording.

    def number(self, array: Array) -> Number:
        return Number.of(self.shared(array).double().clone())

    @unwatched
    def shared(self, array: Array) -> Tensor:
        """A tensor in the memory of `array`."""
        with paused():
            return torch.from_numpy(array)

    @unwatched
    def call(self, find_method: Callable[[], Callable[[], float]]) -> Number:
        with paused():
            method = find_method()
            self.tape.bind(number := torch.tensor(method(), dtype=torch.float64), self.tape.call(method))
        return Number.of(number)

    def run_if(self, condition: Tensor, action: Callable[[], object]) -> None:
        with paused():
            self.tape.begin_if(condition)
        action()
        self.tape.end_if()

    def add_to_total(self, total: Array, value: Any, name: str) -> None:
        """Records adding `value` to `total`, a sum and a count. A replay stops if it is not finite."""
        number = torch.as_tensor(value, dtype=torch.float64).detach().reshape(())
        with paused():
            inputs = (self.tape.as_type(self.tape.view(number), DOUBLE),)
        self.tape.instructions.append(Instruction(Kind.REQUIRE_FINITE, None, inputs, name))
        self.shared(total)[:1].add_(number)
        self.shared(total)[1:].add_(1)


def _in_terms_of_others(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name.startswith("_foreach_"):
        operation = getattr(torch.ops.aten, name.removeprefix("_foreach_"))
        columns = [each if isinstance(each, list | tuple) else [each] * len(args[0]) for each in args]
        results = [operation(*row, **kwargs) for row in zip(*columns, strict=True)]
        return None if name.endswith("_") else results
    if name == "_index_put_impl_":
        return args[0].copy_(torch.ops.aten.index_put(*args[:4]))
    if name.endswith("_") and any(key.partition(".")[0] == name[:-1] for key in OPERATIONS):
        return args[0].copy_(getattr(torch.ops.aten, name[:-1])(*args, **kwargs))
    raise Unrecordable(A_VALUE if name == "_local_scalar_dense" else f"the operation aten.{name}")


class _Functions(TorchFunctionMode):
    """Intercepts the torch functions and tensor methods that do not reach ATen."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if RECORDER.get() is None:
            return function(*args, **kwargs)
        if name in VALUE_READERS or (name in FROM_DATA and _lists_tensors([*args, *kwargs.values()])):
            raise Unrecordable(A_VALUE)
        if name in FROM_DATA[:3] and args and isinstance(args[0], Number):
            return args[0].clone().to(kwargs.get("dtype"))
        return FUNCTIONS.get(name, function)(*args, **kwargs)


def _lists_tensors(items: Any) -> bool:
    lists = [item for item in items if isinstance(item, list | tuple)]
    return any(_lists_tensors(each) or any(isinstance(item, Tensor) for item in each) for each in lists)


@contextlib.contextmanager
def paused() -> Iterator[None]:
    token = RECORDER.set(None)
    try:
        yield
    finally:
        RECORDER.reset(token)


def record(
    function: Callable[[], object],
    draws: tuple[int, Array] | None = None,
    guards: Guards | None = None,
    bfloat16: bool = False,
) -> list[Instruction]:
    """Records `function` as instructions, or raises `Unrecordable`, which names the line.

    With `guards`, a watcher checks the Python state that the function reads.
    """
    recorder = Recorder(draws, bfloat16)
    watcher, guards = guards and Watcher(function, guards, paused), guards or Guards()
    with _one_at_a_time, torch.random.fork_rng(devices=[]), torch.enable_grad(), _unvalidated():
        token = RECORDER.set(recorder)
        try:
            with _Functions(), recorder:
                watcher.run(function) if watcher else function()
        except (Unrecordable, Exception) as error:
            guards.changed(restore=True)
            raise Unrecordable(_located(error)) from error
        finally:
            RECORDER.reset(token)
    if changed := guards.changed(restore=True):
        raise Unrecordable(f"a change to Python state: {changed}")
    return recorder.tape.instructions


@contextlib.contextmanager
def _unvalidated() -> Iterator[None]:
    """Turns off the distributions' argument checks, which are Python branches on tensors."""
    kind = torch.distributions.Distribution
    before, kind._validate_args = kind._validate_args, False
    try:
        yield
    finally:
        kind._validate_args = before


def _located(error: BaseException) -> str:
    """The reason, with the innermost line of the user's that led to it."""
    reason = str(error) if isinstance(error, Unrecordable) else f"{type(error).__name__}: {error}"
    frames: list[tuple[FrameType, int]] = []
    trace = error.__traceback__
    while trace:
        frames.append((trace.tb_frame, trace.tb_lineno))
        trace = trace.tb_next
    names = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    own = [at for at, name in zip(frames, names, strict=True) if not (is_library(name) or is_ours(name))]
    if not own or any(Path(frame.f_code.co_filename).name in reason for frame, _ in own):
        return reason
    return f"{reason} ({line_of(own[-1][0].f_code, own[-1][1])})"
