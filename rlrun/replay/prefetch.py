"""Lets a kernel load memory into the CPU's cache before it is needed."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rlrun.compiler.jit import depends_on_source
from rlrun.compiler.numba_internals import cgutils


def _prefetch(typing_context: Any, array: Any, row: Any, column: Any) -> Any:
    """Starts loading array[row, column] into the cache, and does not wait for it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        index = [*args[1:], *[args[1].type(0)] * (array.ndim - 2)]
        view = context.make_array(array)(context, builder, args[0])
        address = builder.bitcast(
            cgutils.get_item_pointer(context, builder, array, view, index), cgutils.voidptr_t
        )
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        for_reading, keep_near, as_data = flag(0), flag(3), flag(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, keep_near, as_data])

    return types.void(array, types.intp, types.intp), generate


prefetch = depends_on_source(intrinsic(_prefetch))
