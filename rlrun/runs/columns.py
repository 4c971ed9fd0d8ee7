"""Packs a value with very many small parts, such as a replay buffer of tuples, into a few arrays.

A column is any list of values. Values of one type are stored together, and the items of the column's
containers form the next column. One entry for each part would exceed the 100 MB that safetensors allows for a
file's header.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.attributes import is_tensor, to_numpy

CONTAINERS = {"list": list, "tuple": tuple, "dict": dict}
NUMBERS: dict[str, Any] = {"bool": np.bool_, "int": np.int64, "float": np.float64}
LARGE = 2**22  # in bytes; an array this large is not packed, since packing would copy it


def _kind(value: Any) -> Any:
    kind = type(value)
    if kind is np.ndarray:
        is_simple = value.dtype.names is None and value.nbytes < LARGE
        return ("array", value.dtype, value.ndim) if is_simple else None
    if kind is int:
        return kind if -(2**63) <= value < 2**63 else None
    return ("tensor", value.dtype, value.ndim) if is_tensor(value) else kind


def packed(values: Sequence[Any]) -> dict[str, Any]:
    groups: dict[Any, int] = {}
    numbers = [groups.setdefault(kind, len(groups)) for kind in map(_kind, values)]
    members: list[list[Any]] = [[] for _ in groups]
    for number, value in zip(numbers, values, strict=True):
        members[number].append(value)
    return {"order": _compact(numbers), "groups": list(map(_group, groups, members))}


def _compact(counts: Any) -> np.ndarray:
    counts = np.array(counts, np.int64)
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def _group(kind: Any, values: list[Any]) -> tuple[Any, ...]:
    if isinstance(kind, tuple):
        arrays = list(map(to_numpy, values)) if kind[0] == "tensor" else values
        shapes = _compact([array.shape for array in arrays]).reshape(len(arrays), kind[2])
        return kind[0], shapes, np.concatenate(arrays, axis=None)
    if kind in CONTAINERS.values():
        keys = packed(list(itertools.chain.from_iterable(values)))
        items = [packed([item for value in values for item in value.values()])] if kind is dict else []
        return kind.__name__, _compact(list(map(len, values))), keys, *items
    if kind in (bool, int, float):
        return "number", np.array(values, NUMBERS[kind.__name__])
    if kind in (str, bytes):
        distinct: dict[Any, int] = {}
        indices = [distinct.setdefault(value, len(distinct)) for value in values]
        data = [each.encode(errors="surrogatepass") if kind is str else each for each in distinct]
        joined = np.frombuffer(b"".join(data), np.uint8)
        return kind.__name__, _compact(indices), _compact(list(map(len, data))), joined
    if kind is type(None):
        return "none", len(values)
    return ("scalar", np.array(values)) if kind and issubclass(kind, np.generic) else ("as they are", values)


def unpacked(column: dict[str, Any]) -> list[Any]:
    groups = [iter(_members(*group)) for group in column["groups"]]
    return [next(groups[number]) for number in column["order"].tolist()]


def _pieces(whole: Any, lengths: Any) -> list[Any]:
    return [whole[start:end] for start, end in itertools.pairwise([0, *itertools.accumulate(lengths)])]


def _members(kind: str, *data: Any) -> Any:
    if kind in ("array", "tensor"):
        shapes = data[0].tolist()
        pieces = zip(_pieces(data[1], map(math.prod, shapes)), shapes, strict=True)
        arrays = [piece.reshape(shape).copy() for piece, shape in pieces]
        if kind == "array":
            return arrays
        import torch

        return map(torch.from_numpy, arrays)
    if kind in CONTAINERS:
        parts = [_pieces(unpacked(column), data[0].tolist()) for column in data[1:]]
        return map(CONTAINERS[kind], map(zip, *parts) if kind == "dict" else parts[0])
    if kind in ("str", "bytes"):
        distinct = _pieces(data[2].tobytes(), data[1].tolist())
        distinct = [each.decode(errors="surrogatepass") if kind == "str" else each for each in distinct]
        return map(distinct.__getitem__, data[0].tolist())
    if kind == "none":
        return itertools.repeat(None)
    return data[0].tolist() if kind == "number" else data[0]
