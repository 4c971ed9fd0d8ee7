"""A Python number that changes between replays, as a recording sees it."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from rlrun.compiler.live import Unrecordable
from rlrun.compiler.torch_internals import PLAIN_RESULTS

ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or")
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


class Number(Tensor):
    """A tensor with no axes, of float64 or bool, whose operators are those of Python's numbers."""

    __torch_function__ = PLAIN_RESULTS

    @staticmethod
    def of(fresh: Tensor) -> "Number":
        fresh.__class__ = Number
        return fresh  # type: ignore[return-value]

    def __neg__(self) -> Any:
        return -1 * self

    def __abs__(self) -> Any:
        return Number.of(_plain(self, torch.float64).abs())

    def __pos__(self) -> Any:
        return 1 * self

    def __hash__(self) -> NoReturn:
        raise Unrecordable("a number that changes, as the key of a dict or a set")

    def __invert__(self) -> NoReturn:
        raise Unrecordable("`~` on a number that changes")


def _plain(value: Any, dtype: torch.dtype) -> Tensor:
    return value.clone().to(dtype) if isinstance(value, Number) else torch.scalar_tensor(value, dtype=dtype)


def _operator(name: str, is_reflected: bool = False) -> Callable[[Number, Any], Any]:
    def apply(self: Number, other: Any) -> Any:
        if not isinstance(other, Number | int | float | np.generic):
            return NotImplemented  # so a tensor's own operator takes it, as it would take a float
        pair, is_logic = (other, self) if is_reflected else (self, other), name in ("and", "or")
        if is_logic and not all(getattr(each, "dtype", type(each)) in (torch.bool, bool) for each in pair):
            raise Unrecordable("`&` or `|` on the bits of a number that changes")
        operands = (_plain(each, torch.bool if is_logic else torch.float64) for each in pair)
        return Number.of(getattr(operator, f"__{name}__")(*operands))

    return apply


for _name in COMPARISONS + ARITHMETIC:
    setattr(Number, f"__{_name}__", _operator(_name))
for _name in ARITHMETIC:
    setattr(Number, f"__r{_name}__", _operator(_name, is_reflected=True))
    setattr(Number, f"__i{_name}__", lambda self, other: NotImplemented)  # `x += 1` makes a new number
