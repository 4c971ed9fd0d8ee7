"""A wrapper that makes a task need memory, by hiding some of what it shows."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict


class HideEntries(gymnasium.ObservationWrapper[Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Sets the `entries` of each observation to 0. They are indices into it, flattened.

    With a Dict observation, `key` names the part that they are in.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], entries: int | Sequence[int], key: str | None = None) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, entries=entries, key=key)
        super().__init__(env)
        whole = env.observation_space
        parts = whole.spaces if isinstance(whole, Dict) else {}
        space = whole if key is None else parts.get(key)
        if not isinstance(space, Box):
            boxes = [name for name, part in parts.items() if isinstance(part, Box)]
            raise ValueError(f"key should be one of {boxes}" if boxes else f"it takes a Box and no key, and this is {whole}")
        self.entries, self.key, size = np.ravel(entries), key, space.low.size
        if self.entries.dtype.kind != "i" or not ((-size <= self.entries) & (self.entries < size)).all():
            raise ValueError(f"entries={entries} should be whole numbers from 0 to {size - 1}")
        low, high = space.low.copy(), space.high.copy()
        low.flat[self.entries] = np.minimum(low.flat[self.entries], 0)
        high.flat[self.entries] = np.maximum(high.flat[self.entries], 0)
        shown = Box(low, high, dtype=low.dtype.type)
        self.observation_space = shown if key is None else Dict([*(parts | {key: shown}).items()])

    def observation(self, observation: Any) -> Any:
        shown = np.array(observation if self.key is None else observation[self.key])
        shown.flat[self.entries] = 0
        return shown if self.key is None else {**observation, self.key: shown}
