"""Stores a tree of plain values and arrays as one safetensors file. Reading one runs no stored code.

Arrays are the file's tensors, named by their path in the tree. The rest is JSON in the file's metadata, where
anything that JSON has no word for is an object of one key that names its kind.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from rlrun.errors import UserError
from rlrun.state import is_tensor
from rlrun.tracking.folder import replacing

FORMAT = 1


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
    if isinstance(value, np.ndarray | np.generic) or is_tensor(value):
        kind = "tensor" if is_tensor(value) else "array" if isinstance(value, np.ndarray) else "scalar"
        name = path.lstrip(".")
        while name in arrays:  # as with the keys 1 and "1"
            name += "'"
        arrays[name] = np.asarray(value.cpu() if kind == "tensor" else value, order="C")
        return {kind: name}
    return value


def _decode(value: Any, file: Any) -> Any:
    match value:
        case list():
            return [_decode(item, file) for item in value]
        case {"dict": pairs}:
            return {_decode(key, file): _decode(item, file) for key, item in pairs}
        case {"tuple": items}:
            return tuple(_decode(items, file))
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case {"array": name}:
            return file.get_tensor(name)
        case {"scalar": name}:
            return file.get_tensor(name)[()]
        case {"tensor": name}:
            import torch

            return torch.tensor(file.get_tensor(name))
    return value


def sha256(tree: Any) -> str:
    arrays: dict[str, Any] = {}
    digest = hashlib.sha256(json.dumps(_encode(tree, "", arrays)).encode())
    for array in arrays.values():
        digest.update(array.tobytes())
    return digest.hexdigest()


def write(path: Path, header: dict[str, Any], tree: dict[str, Any]) -> None:
    """`header` is plain JSON, for other programs to read as well."""
    arrays: dict[str, Any] = {}
    metadata = {
        "rlrun": json.dumps({"format": FORMAT, **header}),
        "tree": json.dumps(_encode(tree, "", arrays)),
    }
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(arrays, partial, metadata)
        except SafetensorError as error:
            raise OSError(f"{path} cannot be written: {error}") from None
        partial.chmod(mode)  # safetensors would leave it readable by its owner alone


def read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the header and the tree."""
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
            header = json.loads(metadata["rlrun"])
            newer = header["format"] > FORMAT
            tree = {} if newer else _decode(json.loads(metadata["tree"]), file)
    except (SafetensorError, OSError, KeyError, TypeError, ValueError):
        raise UserError(f"{path} is not an rlrun checkpoint, or is damaged.") from None
    if newer:
        raise UserError(
            f"{path} has format {header['format']}, from a newer rlrun. Upgrade rlrun to open it."
        )
    return header, tree
