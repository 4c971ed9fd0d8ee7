"""The few operations that NumPy and PyTorch spell differently.

With these, each conversion is written once, for training and for the graph that export traces.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from rlrun.compiler.jit import Array


def cast(values: Any, dtype: DTypeLike) -> Any:
    if isinstance(values, np.ndarray):
        return values.astype(dtype)
    return values.to(getattr(sys.modules["torch"], np.dtype(dtype).name))


def beside(values: Any, constant: Array) -> Any:
    """Returns `constant` as a tensor if `values` is one, and otherwise as it is."""
    return constant if isinstance(values, np.ndarray) else sys.modules["torch"].tensor(constant)
