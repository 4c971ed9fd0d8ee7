"""Scales a feature that matters most near zero."""

from rlrun.compiler.jit import kernel


@kernel
def squash(value: float, half: float) -> float:
    """`value` brought within ±1, steeply near zero: `half` becomes 0.5."""
    return value / (half + abs(value))
