"""Reads and writes Minari datasets. Nothing is downloaded, and no environment is built from one."""

import json
import math
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from rlrun.compiler.jit import Array
from rlrun.data.log import FLAGS, Leaves, Log, Recorded, array_name, require_size
from rlrun.envs.convert.masks import MASK
from rlrun.envs.convert.nested import at, leaves, name_of, nested
from rlrun.errors import UserError, needing

NAME = re.compile(r"[-\w]+-v\d+")  # the form of a dataset's name
STORE = "MINARI_DATASETS_PATH"
FRAME_SKIP = "rlrun_frame_skip"  # a key of the metadata


def data_folder(path: Path) -> Path | None:
    """The folder that holds a dataset's files, if `path` is a dataset or that folder."""
    folders = path / "data", path
    return next((each for each in folders if _describes_a_dataset(each / "metadata.json")), None)


def _describes_a_dataset(metadata: Path) -> bool:
    return metadata.is_file() and b'"minari_version"' in metadata.read_bytes()


def in_store(dataset_id: str) -> Path:
    """The place where Minari keeps the dataset with this id."""
    return Path(os.environ.get(STORE) or Path.home() / ".minari" / "datasets") / dataset_id


def require_minari() -> Any:
    with needing("Minari", "minari"):
        import h5py  # noqa: F401
        import minari
    return minari


def read_minari(folder: Path) -> Log:
    minari = require_minari()
    try:
        metadata = json.loads((folder / "metadata.json").read_text(encoding="utf-8"))
        # Without them, Minari would import and run the environment that the dataset names.
        if not metadata.keys() >= {"observation_space", "action_space"}:
            raise ValueError("it does not store its spaces")
        return _log(folder, minari.MinariDataset(folder), metadata.get(FRAME_SKIP))
    except UserError:
        raise
    except (ValueError, LookupError, TypeError, AssertionError, NotImplementedError, OSError) as error:
        raise UserError(f"{folder} cannot be read as a Minari dataset: {error}.") from None


def _log(folder: Path, dataset: Any, frame_skip: int | None) -> Log:
    spaces = dataset.observation_space, dataset.action_space
    obs, action = (
        {name_of(path): (path, leaf) for path, leaf in leaves(space) if leaf.shape is not None}
        for space in spaces
    )
    used: list[Any] = [leaf for _, leaf in [*obs.values(), *action.values()]]
    per_step = sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in used)
    require_size(folder, per_step * dataset.total_steps)
    if not (episodes := [each for each in dataset.iterate_episodes() if len(each.rewards)]):
        raise UserError(f"{folder} has no steps.")
    seen = {name: [at(each.observations, path) for each in episodes] for name, (path, _) in obs.items()}
    masks: list[Any] = [(each.infos or {}).get(MASK) for each in episodes]
    if all(
        np.ndim(mask) == 2 and len(mask) == len(each) + 1 for mask, each in zip(masks, episodes, strict=True)
    ):
        seen[FLAGS] = masks
    reward = np.concatenate([each.rewards for each in episodes], dtype=np.float64)
    return Log(
        obs={name: np.concatenate([each[:-1] for each in parts]) for name, parts in seen.items()},
        action={
            name: np.concatenate([at(each.actions, path) for each in episodes])
            for name, (path, _) in action.items()
        },
        reward=reward,
        rows=np.arange(len(reward)),
        lengths=np.array([len(each.rewards) for each in episodes]),
        terminated=np.array([each.terminations[-1] for each in episodes], np.bool_),
        final={name: np.array([each[-1] for each in parts]) for name, parts in seen.items()},
        has_final=np.ones(len(episodes), np.bool_),
        files=((folder, len(reward)),),
        recorded=Recorded(*spaces, frame_skip),
    )


def write_minari(path: Path, arrays: dict[str, Array], recorded: Recorded) -> None:
    """Writes a dataset as the new folder `path`, which appears only once it is whole."""
    minari = require_minari()
    # Minari writes only into its store, so the store is a folder beside `path` for a moment.
    # It loses its own files in a store whose path is relative.
    with (
        tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent.absolute()) as store,
        mock.patch.dict(os.environ, {STORE: store}),
        warnings.catch_warnings(action="ignore"),  # it asks for an author and an address
    ):
        dataset = minari.create_dataset_from_buffers(
            path.name,
            list(_buffers(arrays, recorded)),
            observation_space=recorded.obs_space,
            action_space=recorded.action_space,
            jpeg_encoding=False,  # JPEG is lossy
        )
        dataset.storage.update_metadata({FRAME_SKIP: recorded.frame_skip})
        Path(store, path.name).rename(path)


def _buffers(arrays: dict[str, Array], recorded: Recorded) -> Iterator[Any]:
    from minari.data_collector import EpisodeBuffer

    ends = np.flatnonzero(np.diff(arrays["episode"], append=-1)) + 1
    for first, end in zip([0, *ends[:-1]], ends, strict=True):
        own: Leaves = {name: values[first:end] for name, values in arrays.items()}
        for name in (name for name in own if f"next_{name}" in own):
            own[name] = np.concatenate([own[name], own[f"next_{name}"][-1:]])
        obs, actions = (
            nested(space, iter([own[array_name(kind, name_of(path))] for path, _ in leaves(space)]))
            for kind, space in (("obs", recorded.obs_space), ("action", recorded.action_space))
        )
        is_cut = (np.arange(first, end) == end - 1) & ~own["terminated"]
        yield EpisodeBuffer(
            observations=obs,
            actions=actions,
            rewards=list(own["reward"]),
            terminations=list(own["terminated"]),
            truncations=list(is_cut),
            infos={MASK: own["mask"].astype(np.int8)} if "mask" in own else None,
        )
