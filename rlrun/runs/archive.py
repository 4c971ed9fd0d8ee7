"""Stores a tree of plain values and arrays as one safetensors file. Reading one runs no stored code.

Arrays are the file's tensors, named by their path in the tree. The rest is JSON in the file's metadata. A
value that JSON cannot express is stored there as an object whose first key names its type.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.attributes import is_tensor
from rlrun.errors import RunError
from rlrun.runs import columns, sealed
from rlrun.runs.folder import FORMAT

MOST_PARTS = 1000  # a value with more parts than this is packed into columns
MOST_NAMES, MOST_DEPTH = 64, 8  # a dict within these limits is never packed, so it keeps its names


def _is_large(value: Any) -> bool:
    waiting, parts = [value], 0
    while waiting and parts <= MOST_PARTS:
        if (
            isinstance(value := waiting.pop(), dict | list | tuple)
            and (parts := parts + len(value)) <= MOST_PARTS
        ):
            waiting += value.values() if isinstance(value, dict) else value
    return parts > MOST_PARTS


def _is_section(value: Any, path: str) -> bool:
    is_short = isinstance(value, dict) and len(value) <= MOST_NAMES and path.count(".") < MOST_DEPTH
    return is_short and all(isinstance(key, str) for key in value)


def _encode(value: Any, path: str, arrays: dict[str, Any], may_pack: bool = True) -> Any:
    if may_pack and type(value) in (dict, list, tuple) and not _is_section(value, path):
        if _is_large(value):
            return {"packed": _encode(columns.packed([value]), path, arrays, may_pack=False)}
        may_pack = False
    if isinstance(value, dict):
        return {
            "dict": [
                [_encode(key, f"{path}.{key}.key", arrays), _encode(item, f"{path}.{key}", arrays, may_pack)]
                for key, item in value.items()
            ]
        }
    if isinstance(value, list | tuple):
        items = [_encode(item, f"{path}.{index}", arrays, may_pack) for index, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, np.ndarray) and value.dtype.names:
        fields = {name: value[name] for name in value.dtype.names}
        return {"records": _encode(fields, path, arrays), "shape": list(value.shape)}
    if isinstance(value, np.ndarray | np.generic) or is_tensor(value):
        kind = "tensor" if is_tensor(value) else "array" if isinstance(value, np.ndarray) else "scalar"
        name = path.lstrip(".")
        while name in arrays:  # two keys may give one name, as 1 and "1" do
            name += "'"
        arrays[name] = np.asarray(value.cpu() if kind == "tensor" else value, order="C")
        return {kind: name}
    return value


def _decode(value: Any, arrays: dict[str, Any]) -> Any:
    match value:
        case list():
            return [_decode(item, arrays) for item in value]
        case {"dict": pairs}:
            return {_decode(key, arrays): _decode(item, arrays) for key, item in pairs}
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"packed": column}:
            return columns.unpacked(_decode(column, arrays))[0]
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case {"records": encoded, "shape": shape}:
            fields = _decode(encoded, arrays)
            records = np.zeros(shape, [(name, x.dtype, x.shape[len(shape) :]) for name, x in fields.items()])
            for name, values in fields.items():
                records[name] = values
            return records
        case {"array": name}:
            return arrays[name]
        case {"scalar": name}:
            return arrays[name][()]
        case {"tensor": name}:
            import torch

            return torch.tensor(arrays[name])
    return value


def sha256(tree: Any) -> str:
    arrays: dict[str, Any] = {}
    return sealed.digest(json.dumps(_encode(tree, "", arrays)), arrays.values())


def write(path: Path, header: dict[str, Any], tree: dict[str, Any]) -> None:
    """Writes a tree to a file. `header` is plain JSON, which other programs can read too."""
    arrays: dict[str, Any] = {}
    try:
        sealed.write(path, {"format": FORMAT, **header}, _encode(tree, "", arrays), arrays)
    except RecursionError:
        raise RunError("the state has lists or dicts that are nested too deeply to be saved") from None


def read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Reads a file, and returns its header and its tree."""
    header, tree, arrays = sealed.read(path)
    try:
        return header, _decode(tree, arrays)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError, StopIteration):
        raise sealed.damaged(path) from None
