"""Scales a feature that matters most near zero."""

from rlrun.compiler.jit import kernel


@kernel
def squash(value: float, half: float) -> float:
    """Squashes `value` into (-1, 1), steeply near zero, so that `half` becomes 0.5."""
    return value / (half + abs(value))
