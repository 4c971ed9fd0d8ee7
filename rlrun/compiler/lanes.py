"""The arithmetic that elementwise formulas are written in.

On NumPy arrays a formula computes its result. On `Lanes` it writes the vector instructions that do.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from rlrun.compiler.numba_internals import cgutils

IN_LLVM = ("sqrt", "floor", "trunc", "rint", "pow", "exp", "log", "sin", "cos")
IN_C = ("tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "cbrt")
LN2_HIGH = 0.693359375  # it has so few bits that its whole multiples are exact
LN2_LOW = math.log(2) - LN2_HIGH


def _operator(instruction: str, *options: str, swapped: bool = False) -> Callable[["Lanes", Any], "Lanes"]:
    def apply(self: "Lanes", other: Any) -> "Lanes":
        pair = (self.vector(other), self.value) if swapped else (self.value, self.vector(other))
        return self.like(getattr(self.builder, instruction)(*options, *pair))

    return apply


class Lanes:
    """A vector register of numbers, or of the flags that a comparison gives. `kind` is the numbers' type."""

    def __init__(self, builder: Any, kind: Any, value: Any) -> None:
        self.builder, self.kind, self.value = builder, kind, value

    def like(self, value: Any) -> "Lanes":
        return Lanes(self.builder, self.kind, value)

    def vector(self, other: Any) -> Any:
        return other.value if isinstance(other, Lanes) else self.kind([float(other)] * self.kind.count)

    def numbers(self) -> Any:
        """The vector, with flags as 0 and 1."""
        return self.value if self.value.type == self.kind else self.builder.uitofp(self.value, self.kind)

    def intrinsic(self, name: str, *others: Any) -> "Lanes":
        vectors = [self.value, *map(self.vector, others)]
        signature = ir.FunctionType(self.kind, [self.kind] * len(vectors))
        name = f"llvm.{name}.v{self.kind.count}{self.kind.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.like(self.builder.call(function, vectors))

    def lane_by_lane(self, name: str) -> "Lanes":
        """Applies a function of the C library to each lane in turn."""
        builder, number, result = self.builder, self.kind.element, self.value
        name += "f" * (number == ir.FloatType())
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(number, [number]), name)
        for lane in map(ir.IntType(32), range(self.kind.count)):
            value = builder.call(function, [builder.extract_element(result, lane)])
            result = builder.insert_element(result, value, lane)
        return self.like(result)

    __add__ = __radd__ = _operator("fadd")
    __mul__ = __rmul__ = _operator("fmul")
    __sub__, __rsub__ = _operator("fsub"), _operator("fsub", swapped=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", swapped=True)
    __lt__, __le__ = _operator("fcmp_ordered", "<"), _operator("fcmp_ordered", "<=")
    __gt__, __ge__ = _operator("fcmp_ordered", ">"), _operator("fcmp_ordered", ">=")
    __eq__, __ne__ = _operator("fcmp_ordered", "=="), _operator("fcmp_unordered", "!=")  # type: ignore[assignment]
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")

    def __neg__(self) -> "Lanes":
        return self.like(self.builder.fneg(self.value))

    def __abs__(self) -> "Lanes":
        return self.intrinsic("fabs")


def where(flags: Any, chosen: Any, otherwise: Any) -> Any:
    if not isinstance(flags, Lanes):
        return np.where(flags, chosen, otherwise)
    return flags.like(flags.builder.select(flags.value, flags.vector(chosen), flags.vector(otherwise)))


def maximum(a: Any, b: Any) -> Any:
    """The larger of `a` and `b`, or NaN if either is NaN."""
    return where((a > b) | (a != a), a, b)


def minimum(a: Any, b: Any) -> Any:
    return where((a < b) | (a != a), a, b)


def remainder(a: Any, b: Any) -> Any:
    """The exact remainder of a / b, with the sign of `b`, as in Python."""
    rest = _operator("frem")(a, b) if isinstance(a, Lanes) else np.fmod(a, b)
    return where((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest)


def library(name: str) -> Callable[..., Any]:
    """The mathematical function of this name."""
    if name not in IN_LLVM + IN_C:
        raise ValueError(
            f"library has only {', '.join(IN_LLVM + IN_C)}. Write {name} in terms of those functions."
        )

    def apply(x: Any, *others: Any) -> Any:
        if not isinstance(x, Lanes):
            return getattr(np, name)(x, *others)
        return x.intrinsic(name, *others) if name in IN_LLVM else x.lane_by_lane(name)

    return apply


sqrt, floor, trunc, power = library("sqrt"), library("floor"), library("trunc"), library("pow")


def polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Evaluates a polynomial whose `coefficients` start with the constant term."""
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = (
            x.intrinsic("fmuladd", total, coefficient) if isinstance(x, Lanes) else x * total + coefficient
        )
    return total


# The C library takes one number at a time. So for float32, the functions that networks use most are series.


def _is_float32(x: Any) -> bool:
    return isinstance(x, Lanes) and x.kind.element == ir.FloatType()


def _whole_numbers(x: Lanes) -> Callable[[int], Any]:
    return lambda number: ir.VectorType(ir.IntType(32), x.kind.count)([number] * x.kind.count)


def exp(x: Any) -> Any:
    """Computes exp(x) as 2^n x exp(rest). Results below 3e-38 are 0, since CPUs are slow on subnormals."""
    if not _is_float32(x):
        return library("exp")(x)
    builder, whole, rounding = x.builder, _whole_numbers(x), 1.5 * 2**23
    capped = where(x > 89, 89, where(x < -87, -87, x))
    shifted = capped * (1 / math.log(2)) + rounding  # n is now its lowest bits
    n = shifted - rounding
    series = polynomial(capped - n * LN2_HIGH - n * LN2_LOW, [2 / math.factorial(k) for k in range(8)])
    exponent = builder.add(builder.bitcast(shifted.value, whole(0).type), whole(126))  # of 2^(n - 1)
    return where(x < -86.5, 0, series * x.like(builder.bitcast(builder.shl(exponent, whole(23)), x.kind)))


def log(x: Any) -> Any:
    """Computes ln x as n ln 2 + ln m, with m between √½ and √2, and ln m = 2 atanh((m - 1) / (m + 1))."""
    if not _is_float32(x):
        return library("log")(x)
    builder, whole, is_subnormal = x.builder, _whole_numbers(x), x < 2.0**-126
    bits = builder.bitcast(where(is_subnormal, x * 2.0**23, x).value, whole(0).type)
    exponent = builder.ashr(builder.sub(bits, whole(int(np.float32(0.5**0.5).view(np.int32)))), whole(23))
    m = x.like(builder.bitcast(builder.sub(bits, builder.shl(exponent, whole(23))), x.kind))
    n, ratio = x.like(builder.sitofp(exponent, x.kind)) - where(is_subnormal, 23, 0), (m - 1) / (m + 1)
    result = n * LN2_HIGH + (
        n * LN2_LOW + ratio * polynomial(ratio * ratio, [2 / k for k in range(1, 11, 2)])
    )
    return where(x > 0, where(x < math.inf, result, x), where(x == 0, -math.inf, math.nan))


def paired(low: Any, high: Any) -> Any:
    """Rounds two numbers to bfloat16, and packs them into the bits of one float32."""
    if not isinstance(low, Lanes):
        low, high = ((np.asarray(x).view(np.uint32) + np.uint32(0x8000)) >> 16 for x in (low, high))
        return (high << 16 | low).view(np.float32)
    if not _is_float32(low):  # every formula is also built for float64, where this one is never used
        return low
    builder, whole = low.builder, _whole_numbers(low)
    first, second = (builder.add(builder.bitcast(x.value, whole(0).type), whole(0x8000)) for x in (low, high))
    bits = builder.or_(builder.lshr(first, whole(16)), builder.and_(second, whole(0xFFFF0000)))
    return low.like(builder.bitcast(bits, low.kind))


def tanh(x: Any) -> Any:
    """Computes tanh(x) to within 3e-7.

    p / q is Lambert's continued fraction for tanh(x / 2), and the last line doubles the angle.
    """
    if not _is_float32(x):
        return 1 - 2 / (exp(2 * x) + 1) if isinstance(x, Lanes) else np.tanh(x)
    half = where(x > 9, 9, where(x < -9, -9, x)) * 0.5
    p = half * polynomial(half * half, [135135, 17325, 378, 1])
    q = polynomial(half * half, [135135, 62370, 3150, 28])
    return 2 * p * q / (p * p + q * q)


def erf(x: Any) -> Any:
    """Computes erf(x) to within 5e-7, by formula 7.1.26 of Abramowitz and Stegun (1964)."""
    factors = [0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429]
    size = 1 - polynomial(1 / (1 + 0.3275911 * abs(x)), factors) * exp(-x * x)
    return where(x < 0, -size, size)
