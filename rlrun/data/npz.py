"""Reads and writes steps as a NumPy .npz file. docs/formats.md lists its arrays."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.data.log import FLAGS, Leaves, Log, Recorded, Steps, log_of
from rlrun.envs.convert.codec import decoded, encoded
from rlrun.errors import UserError
from rlrun.wording import some

ABOUT = "recorded"  # JSON text with the fields of `Recorded`


def write_npz(path: Path, arrays: dict[str, Array], recorded: Recorded | None) -> None:
    more: dict[str, Any] = {}
    is_last = np.diff(arrays["episode"], append=-1) != 0
    for name in (name for name in arrays if name.partition(".")[0] == "action"):
        following = np.roll(arrays[name], -1, axis=0).astype(np.result_type(arrays[name], np.int8))
        following[is_last] = np.nan if following.dtype.kind == "f" else -1
        more[f"next_{name}"] = following
    if recorded:
        about = [encoded(recorded.obs_space), encoded(recorded.action_space), recorded.frame_skip]
        more[ABOUT] = json.dumps(about, default=lambda x: {"array": x.tolist(), "of": str(x.dtype)})
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays, **more)  # type: ignore[arg-type]


def unpacked_size(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(each.file_size for each in archive.infolist())
    except zipfile.BadZipFile:
        raise UserError(f"{path} is not an .npz file, or is damaged.") from None


def read_npz(path: Path) -> Log:
    try:
        with np.load(path) as file:
            arrays = {name: file[name] for name in file if not name.startswith("next_action")}
            in_agents_form = {"obs", "next_action"} <= set(file) and not {ABOUT, "mask"} & set(file)
        recorded = _recorded(str(arrays.pop(ABOUT))) if ABOUT in arrays else None
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}.") from None
    if "shares" in arrays:
        raise UserError(f"{path} is a team's, and data is read only for one player.")

    def leaves(kind: str) -> Leaves:
        found = {name[len(kind) + 1 :]: arrays[name] for name in arrays if name.partition(".")[0] == kind}
        mask = kind.replace("obs", "mask")
        return found | ({FLAGS: arrays[mask]} if found and "obs" in kind and mask in arrays else {})

    if not (leaves("obs") and leaves("action") and arrays.keys() & {"episode", "terminated", "truncated"}):
        raise UserError(
            f"{path} needs the arrays obs, action and episode, and has {some(arrays or ['none'], 12)}."
        )
    count = len(np.atleast_1d(next(iter(leaves("obs").values()))))
    for name, values in arrays.items():
        if name.removeprefix("next_").partition(".")[0] in (*Steps._fields, "mask"):
            _require_sound(path, name, values, count)
    if leaves("next_obs") and any(
        leaves("next_obs").get(name, each).shape != each.shape for name, each in leaves("obs").items()
    ):
        raise UserError(f"{path}: next_obs should have the shape of obs.")
    reward, episode = (arrays[name].ravel() if name in arrays else None for name in ("reward", "episode"))
    flags = (arrays[name].ravel() != 0 if name in arrays else None for name in ("terminated", "truncated"))
    steps = Steps._make((leaves("obs"), leaves("action"), reward, episode, *flags, leaves("next_obs")))
    about = {"recorded": recorded, "in_agents_form": in_agents_form}
    return log_of(path, steps, np.arange(count), ("terminated", "truncated"), **about)


def _require_sound(path: Path, name: str, values: Array, count: int) -> None:
    is_single = name in ("reward", "episode", "terminated", "truncated")
    if values.shape[:1] != (count,) or (is_single and values.size != count):
        raise UserError(f"{path}: {name} has shape {values.shape}, and there are {count:,} steps.")
    if values.dtype.kind not in "biuf" and name != "episode":
        raise UserError(f"{path}: {name} holds {values.dtype}, and not numbers.")


def _recorded(text: str) -> Recorded:
    about = json.loads(text, object_hook=lambda x: np.array(x["array"], x["of"]) if "array" in x else x)
    return Recorded(decoded(about[0]), decoded(about[1]), about[2])
