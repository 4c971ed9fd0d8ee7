"""All that rlrun takes from PyTorch's private parts. pyproject.toml bounds its version."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

PLAIN_RESULTS: Any = torch._C._disabled_torch_function_impl  # for a subclass of Tensor
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class DispatchMode(TorchDispatchMode):
    """Hands each ATen operation to `dispatch`, those of autograd's backward pass included."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it would import it, which takes seconds

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.dispatch(operation, args, kwargs or {})

    def dispatch(self, operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError


def composite(operation: Any) -> Callable[..., Any] | None:
    """The C++ function that writes this operation in terms of others, if it has one."""
    if not torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), _COMPOSITE):
        return None
    return lambda *args, **kwargs: operation._op_dk(_COMPOSITE, *args, **kwargs)


def decomposition(name: str) -> Callable[..., Any]:
    """PyTorch's own Python form of an operation. Its wrappers only cast types, and would import SymPy."""
    return inspect.unwrap(decomposition_table[getattr(torch.ops.aten, name).default])
