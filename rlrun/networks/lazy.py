"""`torch`, imported at its first use. The import takes seconds, which a tabular run or a typo is spared."""

import types
from typing import TYPE_CHECKING, Any, TypeAlias

from rlrun.compiler.live import unwatched

__all__ = ["Obs", "Tensor", "torch"]

if TYPE_CHECKING:
    import torch
    from torch import Tensor
else:

    class _Torch(types.ModuleType):
        @unwatched
        def __getattr__(self, name: str) -> Any:
            import torch

            return getattr(torch, name)

    torch, Tensor = _Torch("torch"), "Tensor"

Obs: TypeAlias = "Tensor | dict[str, Tensor]"  # a batch of observations, as a network takes them
