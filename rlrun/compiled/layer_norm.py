"""Layer norm (Ba et al., 2016) for the compiled MLP, forward and backward.

Rows are padded, and their first `size` columns are the units. `affine` has gains, and below them biases.
"""

import numpy as np

from rlrun.compiler.jit import Array, fast_kernel

f32 = np.float32
EPSILON = f32(1e-5)  # as in PyTorch


@fast_kernel
def normalise(y: Array, size: int, affine: Array, standard: Array, scales: Array, relu: bool) -> None:
    """In place. `standard` gets each row at mean 0 and variance 1, and `scales` the factor for that."""
    floor = f32(0) if relu else f32(-3e38)
    for i in range(len(y)):
        mean = variance = f32(0)
        for j in range(size):
            mean += y[i, j]
        mean /= f32(size)
        for j in range(size):
            variance += (y[i, j] - mean) * (y[i, j] - mean)
        scales[i] = scale = f32(1) / np.sqrt(variance / f32(size) + EPSILON)
        for j in range(size):
            standard[i, j] = unit = (y[i, j] - mean) * scale
            out = unit * affine[0, j] + affine[1, j]
            y[i, j] = floor if out < floor else out


@fast_kernel
def back_through_norm(
    d_y: Array, size: int, affine: Array, standard: Array, scales: Array, d_affine: Array
) -> None:
    """In place, from the gradient after the norm to that before it. `d_affine` may have no rows."""
    if len(d_affine):
        for j in range(size):
            d_affine[0, j] = d_affine[1, j] = 0
        for i in range(len(d_y)):
            for j in range(size):
                d_affine[0, j] += d_y[i, j] * standard[i, j]
                d_affine[1, j] += d_y[i, j]
    for i in range(len(d_y)):
        mean = along = f32(0)  # the parts of the gradient that the norm would undo
        for j in range(size):
            d_y[i, j] = d_unit = d_y[i, j] * affine[0, j]
            mean += d_unit
            along += d_unit * standard[i, j]
        mean, along = mean / f32(size), along / f32(size)
        for j in range(size):
            d_y[i, j] = (d_y[i, j] - mean - along * standard[i, j]) * scales[i]
