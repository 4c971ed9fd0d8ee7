"""Teaches Numba the objects of structs.py. Each is one pointer to 64-bit words, which are these:

- a struct: a word for each field, which is the number itself, or else a pointer (0 for None);
- an array: its address, then its shape, then its strides;
- a list: its length, then a pointer to each struct in it;
- a method: its machine code's address, then a pointer to its struct;
- a Python function: the object's address.
"""

import hashlib
import operator
import zlib
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import extending, types

from rlrun.compiler.numba_internals import AttributeTemplate, cgutils

WORD = ir.IntType(64)
_SOURCE = Path(__file__).read_bytes()


class Pointer(types.Type):
    """The Numba type of a pointer.

    Its name, which keys cached kernels, is a digest of `parts` and this file.
    """

    def __init__(self, parts: Any = ()) -> None:
        self.parts = parts
        digest = hashlib.sha256(repr(parts).encode() + _SOURCE).hexdigest()[:16]
        super().__init__(f"{type(self).__name__}_{digest}")


class StructType(Pointer):
    """A struct's type. `parts` has each field's type by name, so classes with equal fields share kernels."""


class ListType(Pointer):
    """The type of a list of structs. `parts` is the items' type."""


class WordType(Pointer):
    """The type of a setting that is one of a few strings, held as its `code`.

    It can only be compared with a literal.
    """


class MethodType(Pointer, types.Callable):
    """The type of a struct's method. `parts` are the result's type, and then the arguments'."""

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        result, *wanted = self.parts
        fits = len(args) == len(wanted) and not kws and all(map(context.can_convert, args, wanted))
        return result(*wanted).replace(recvr=self) if fits else None

    def get_call_signatures(self) -> Any:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return type(self)


class FunctionType(MethodType):
    """A Python function of no arguments, which returns a float or nothing."""


def code(word: str) -> int:
    return zlib.crc32(word.encode())


def _register(kind: type) -> None:
    @extending.register_model(kind)
    class Model(extending.models.PrimitiveModel):
        def __init__(self, manager: Any, own: Any) -> None:
            super().__init__(manager, own, WORD)


for _kind in StructType, ListType, WordType, MethodType, FunctionType:
    _register(_kind)


@extending.unbox(StructType)
def _unbox(kind: Any, value: Any, unboxer: Any) -> Any:
    address = unboxer.pyapi.object_getattr_string(value, "_address")
    pointer = unboxer.pyapi.long_as_longlong(address)
    unboxer.pyapi.decref(address)
    return extending.NativeValue(pointer)


def _place(builder: Any, pointer: Any, index: Any, kind: Any = WORD) -> Any:
    words = builder.inttoptr(pointer, kind.as_pointer())
    return builder.gep(words, [WORD(index) if isinstance(index, int) else index])


def _word(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(_place(builder, pointer, index))


@extending.infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.parts.get(name)


@extending.lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    kind, word = struct.parts[name], _word(builder, pointer, list(struct.parts).index(name))
    if isinstance(kind, types.Optional):
        absent = builder.icmp_signed("==", word, WORD(0))
        some = context.make_optional_value(builder, kind.type, word)
        return builder.select(absent, context.make_optional_none(builder, kind.type), some)
    if isinstance(kind, types.Array):
        array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
        address, *sizes = (_word(builder, word, i) for i in range(1 + 2 * kind.ndim))
        data, item_size = builder.inttoptr(address, array.data.type), context.get_abi_sizeof(item)
        shape, strides = sizes[: kind.ndim], sizes[kind.ndim :]
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None
        )
        return array._getvalue()
    if kind == types.boolean:
        return builder.icmp_signed("!=", word, WORD(0))
    return builder.bitcast(word, ir.DoubleType()) if kind == types.float64 else word


@extending.lower_setattr_generic(StructType)
def _set_number(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    (struct, given), (pointer, value) = signature.args, args
    if (kind := struct.parts[name]) not in (types.int64, types.float64):
        raise TypeError(f"A kernel can set only a struct's ints and floats, and not `{name}`.")
    value = context.cast(builder, value, given, kind)
    builder.store(value, _place(builder, pointer, list(struct.parts).index(name), value.type))


@extending.lower_builtin(MethodType, MethodType, types.VarArg(types.Any))
def _call_method(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (method, *values), result, convention = args, signature.return_type, context.call_conv
    kinds = [types.int64, *signature.args[1:]]  # a pointer to any struct is passed as one word
    code = builder.inttoptr(
        _word(builder, method, 0), convention.get_function_type(result, kinds).as_pointer()
    )
    status, value = convention.call_function(
        builder, code, result, kinds, [_word(builder, method, 1), *values]
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value


@extending.lower_builtin(FunctionType, FunctionType)
def _call_python(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    python = context.get_python_api(builder)
    held = python.gil_ensure()
    result = python.call_function_objargs(builder.inttoptr(_word(builder, args[0], 0), python.pyobj), [])
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        python.gil_release(held)
        context.call_conv.return_exc(builder)
    gives_float = signature.return_type == types.float64
    value = python.float_as_double(result) if gives_float else context.get_dummy_value()
    python.decref(result)
    python.gil_release(held)
    return value


@extending.intrinsic
def _entry(typing_context: Any, items: Any, index: Any) -> Any:
    return items.parts(items, types.int64), lambda context, builder, _, args: _word(builder, *args)


@extending.intrinsic
def _first_word(typing_context: Any, items: Any) -> Any:
    return types.int64(items), lambda context, builder, _, args: _word(builder, args[0], 0)


@extending.intrinsic
def _code_of(typing_context: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, _, args: args[0]


@extending.overload(len, strict=False)
def _length(items: Any) -> Any:
    return (lambda items: _first_word(items)) if isinstance(items, ListType) else None


@extending.overload(operator.getitem, strict=False)
def _item(items: Any, index: Any) -> Any:
    return (lambda items, index: _entry(items, index + 1)) if isinstance(items, ListType) else None


@extending.overload(operator.eq, prefer_literal=True, strict=False)
def _is_word(word: Any, text: Any) -> Any:
    if not (isinstance(word, WordType) and isinstance(text, types.StringLiteral)):
        return None
    wanted = code(text.literal_value)
    return lambda word, text: _code_of(word) == wanted
