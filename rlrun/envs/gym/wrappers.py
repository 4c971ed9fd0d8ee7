"""Our own wrappers for `env.wrappers`. Each changes a Box observation, or the part `key` of a Dict."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from rlrun.compiler.jit import Array
from rlrun.envs.gym.making import Env


class _OfOnePart(gymnasium.ObservationWrapper[Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    def __init__(self, env: Env, key: str | None, **arguments: Any) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, key=key, **arguments)
        super().__init__(env)
        self.key, whole = key, env.observation_space
        parts = whole.spaces if isinstance(whole, Dict) else {}
        if not isinstance(space := whole if key is None else parts.get(key), Box):
            boxes = [name for name, part in parts.items() if isinstance(part, Box)]
            raise ValueError(
                f"key should be one of {boxes}" if boxes else f"key={key} is not a Box in {whole}"
            )
        changed = self.changed_space(space)
        self.observation_space = changed if key is None else Dict([*(parts | {key: changed}).items()])

    def changed_space(self, space: Box) -> Box:
        raise NotImplementedError

    def changed(self, values: Array) -> Array:
        raise NotImplementedError

    def observation(self, observation: Any) -> Any:
        if self.key is None:
            return self.changed(observation)
        return {**observation, self.key: self.changed(observation[self.key])}


class HideEntries(_OfOnePart):
    """Sets these `entries` to 0, so that a task needs memory. They are indices into the flattened array."""

    def __init__(self, env: Env, entries: int | Sequence[int], key: str | None = None) -> None:
        self.entries = np.ravel(entries)
        super().__init__(env, key, entries=entries)

    def changed_space(self, space: Box) -> Box:
        entries, size = self.entries, space.low.size
        if entries.dtype.kind != "i" or not ((-size <= entries) & (entries < size)).all():
            raise ValueError(f"entries={entries.tolist()} should be whole numbers from 0 to {size - 1}")
        low, high = (
            np.minimum(space.low, self.changed(space.low)),
            np.maximum(space.high, self.changed(space.high)),
        )
        return Box(low, high, dtype=low.dtype.type)

    def changed(self, values: Array) -> Array:
        shown = np.array(values)
        shown.flat[self.entries] = 0
        return shown


class OneHotCodes(_OfOnePart):
    """One-hot encodes a grid of category codes, channels last. `counts` has each channel's number of codes.

    As numbers, neighbouring codes such as MiniGrid's key and ball look almost alike to a network.
    """

    def __init__(self, env: Env, counts: int | Sequence[int], key: str | None = None) -> None:
        self.counts = np.ravel(counts)
        super().__init__(env, key, counts=counts)

    def changed_space(self, space: Box) -> Box:
        counts = self.counts
        if (
            counts.dtype.kind != "i"
            or counts.shape != space.shape[-1:]
            or not 1 <= counts.min() <= counts.max() <= 256
        ):
            raise ValueError(
                f"counts={counts.tolist()} should have a number from 1 to 256 "
                f"for each channel of {space.shape}"
            )
        self.channels = np.arange(len(counts)).repeat(counts)
        self.codes = np.concatenate([np.arange(count) for count in counts])
        return Box(0, 1, (*space.shape[:-1], len(self.codes)), np.float32)

    def changed(self, values: Array) -> Array:
        return (np.asarray(values)[..., self.channels] == self.codes).astype(np.float32)
