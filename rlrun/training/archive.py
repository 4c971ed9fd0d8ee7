"""Stores a tree of plain values and arrays as one safetensors file. Reading one runs no stored code.

Arrays are the file's tensors, named by their path in the tree. The rest is JSON in the file's metadata, where
anything that JSON has no word for is an object whose first key names its kind.
"""

import errno
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from rlrun.errors import UserError
from rlrun.platforms import patiently
from rlrun.state import is_tensor
from rlrun.tracking.folder import FORMAT, replacing


def _encode(value: Any, path: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {
            "dict": [
                [_encode(key, f"{path}.{key}.key", arrays), _encode(item, f"{path}.{key}", arrays)]
                for key, item in value.items()
            ]
        }
    if isinstance(value, list | tuple):
        items = [_encode(item, f"{path}.{index}", arrays) for index, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, np.ndarray) and value.dtype.names:
        fields = {name: value[name] for name in value.dtype.names}
        return {"records": _encode(fields, path, arrays), "shape": list(value.shape)}
    if isinstance(value, np.ndarray | np.generic) or is_tensor(value):
        kind = "tensor" if is_tensor(value) else "array" if isinstance(value, np.ndarray) else "scalar"
        name = path.lstrip(".")
        while name in arrays:  # as with the keys 1 and "1"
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
    return _digest(json.dumps(_encode(tree, "", arrays)), arrays.values())


def _digest(text: str, arrays: Iterable[Any]) -> str:
    digest = hashlib.sha256(text.encode())
    for array in arrays:
        digest.update(array.reshape(-1).view(np.uint8))
    return digest.hexdigest()


def _checksum(metadata: dict[str, str], arrays: dict[str, Any]) -> str:
    names = sorted(arrays)
    layout = "".join(f"{name} {arrays[name].dtype} {list(arrays[name].shape)}\n" for name in names)
    return _digest(metadata["rlrun"] + metadata["tree"] + layout, (arrays[name] for name in names))


def write(path: Path, header: dict[str, Any], tree: dict[str, Any]) -> None:
    """`header` is plain JSON, for other programs to read as well."""
    arrays: dict[str, Any] = {}
    metadata = {
        "rlrun": json.dumps({"format": FORMAT, **header}),
        "tree": json.dumps(_encode(tree, "", arrays)),
    }
    metadata["sha256"] = _checksum(metadata, arrays)
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(arrays, partial, metadata)
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error).rpartition(": ")[2], str(path)) from None
        partial.chmod(mode)  # safetensors would leave it readable by its owner alone


def read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the header and the tree."""
    try:
        # On Windows, nothing replaces the file while it is held.
        with patiently(path.open, "rb"), safe_open(path, "numpy") as file:
            metadata = file.metadata()
            header = json.loads(metadata["rlrun"])
            if header["format"] > FORMAT:
                raise UserError(
                    f"{path} has format {header['format']}, from a newer rlrun. Upgrade rlrun to open it."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(metadata, arrays) != metadata["sha256"]:
            raise UserError(f"{path} is damaged or altered: it does not match its checksum.")
        return header, _decode(json.loads(metadata["tree"]), arrays)
    except UserError:
        raise
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError):
        raise UserError(f"{path} is not an rlrun checkpoint, or is damaged.") from None
