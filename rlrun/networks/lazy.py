"""`torch`, imported at its first use. That takes seconds, which a compiled run or a typo should not pay."""

from typing import TYPE_CHECKING, Any, TypeAlias

__all__ = ["Obs", "Tensor", "torch"]

if TYPE_CHECKING:
    import torch
    from torch import Tensor
else:

    class _Torch:
        def __getattr__(self, name: str) -> Any:
            import torch

            return getattr(torch, name)

    torch, Tensor = _Torch(), "Tensor"

Obs: TypeAlias = "Tensor | dict[str, Tensor]"  # a batch of observations, as a network takes them
