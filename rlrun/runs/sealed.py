"""The file format of every checkpoint: safetensors, with a JSON header, a JSON tree and a checksum."""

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
from rlrun.redaction import redacted
from rlrun.runs.folder import FORMAT, replacing
from rlrun.runs.text import for_json, from_json

Arrays = dict[str, np.ndarray]


def digest(text: str, arrays: Iterable[Any]) -> str:
    result = hashlib.sha256(text.encode())
    for array in arrays:
        result.update(array.reshape(-1).view(np.uint8))
    return result.hexdigest()


def _checksum(metadata: dict[str, str], arrays: Arrays) -> str:
    names = sorted(arrays)
    layout = "".join(f"{name} {arrays[name].dtype} {list(arrays[name].shape)}\n" for name in names)
    return digest(metadata["rlrun"] + metadata["tree"] + layout, (arrays[name] for name in names))


def write(path: Path, header: dict[str, Any], tree: Any, arrays: Arrays) -> None:
    metadata = {"rlrun": json.dumps(for_json(header)), "tree": json.dumps(tree)}
    metadata["sha256"] = _checksum(metadata, arrays)
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(arrays, partial, metadata)
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error).rpartition(": ")[2], str(path)) from None
        partial.chmod(mode)  # safetensors would leave it readable by its owner alone


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is not an rlrun checkpoint, or is damaged.")


def read(path: Path) -> tuple[dict[str, Any], Any, Arrays]:
    try:
        # On Windows, holding the file open keeps another process from replacing it.
        with patiently(path.open, "rb"), safe_open(path, "numpy") as file:
            metadata = file.metadata()
            header = json.loads(metadata["rlrun"], object_hook=from_json)
            if header["format"] > FORMAT:
                raise UserError(
                    f"{path} has format {header['format']}, from a newer rlrun. Upgrade rlrun to open it."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(metadata, arrays) != metadata["sha256"]:
            raise UserError(f"{path} is damaged or altered: it does not match its checksum.")
        return header, json.loads(metadata["tree"]), arrays
    except UserError:
        raise
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError):
        raise damaged(path) from None


def remove_passwords(path: Path) -> None:
    header, tree, arrays = read(path)
    write(path, redacted(header), redacted(tree), arrays)
