"""Prioritised replay (Schaul et al., 2016): items are drawn in proportion to (|error| + 1e-8) ** alpha.

Priorities are the leaves of a binary tree of sums, stored as an array with the root at index 1.
"""

from typing import Any

import numpy as np

from rlrun.envs.base import Step
from rlrun.jit import Array, kernel
from rlrun.replay.uniform import NO_STEP, Replay, Sample
from rlrun.streams import uniform


@kernel
def _set(tree: Array, item: int, priority: float) -> None:
    node = len(tree) // 2 + item
    tree[node] = priority
    while node > 1:
        node //= 2
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@kernel
def _renew(tree: Array, kinds: Array, before: Array, heads: Array, stack: int, priority: float) -> None:
    """Gives new steps `priority`, and takes it from the slots that were retired to make room."""
    length = kinds.shape[1]
    for env in range(len(heads)):
        for written in range(before[env], heads[env] + stack):
            position = written % length
            _set(tree, env * length + position, 0.0 if kinds[env, position] == NO_STEP else priority)


@kernel
def _draw(tree: Array, length: int, streams: Array, count: int) -> tuple[Array, Array]:
    slots, priorities = np.empty((count, 2), np.int64), np.empty(count)
    leaves = len(tree) // 2
    for i in range(count):
        node, mass = 1, uniform(streams[0], 0.0, tree[1])
        while node < leaves:
            node *= 2
            if mass >= tree[node] and tree[node + 1] > 0:  # rounding must not lead into an empty branch
                mass -= tree[node]
                node += 1
        slots[i, 0], slots[i, 1] = divmod(node - leaves, length)
        priorities[i] = tree[node]
    return slots, priorities


@kernel
def _set_all(tree: Array, length: int, slots: Array, priorities: Array) -> None:
    for i in range(len(slots)):
        _set(tree, slots[i, 0] * length + slots[i, 1], priorities[i])


class PrioritisedReplay(Replay):
    stored = {"highest": "highest", "tree": "tree"}

    def __init__(self, *args: Any, alpha: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.alpha = alpha
        self.beta = 1.0  # how fully the importance weights undo the bias of prioritising
        self.highest = 1.0  # new steps get the highest priority so far, so that each is soon seen
        self.tree = np.zeros(2 << (self.kinds.size - 1).bit_length())

    def add(self, obs: Array, action: Array, step: Step) -> None:
        before = self.heads.copy()
        super().add(obs, action, step)
        _renew(self.tree, self.kinds, before, self.heads, self.stack, self.highest)

    def size_in_bytes(self) -> int:
        return super().size_in_bytes() + self.tree.nbytes

    def cut(self) -> None:
        super().cut()
        _renew(self.tree, self.kinds, self.heads, self.heads, self.stack, self.highest)

    def sample(self, count: int, n_step: int, gamma: float) -> Sample:
        slots, priorities = _draw(self.tree, self.kinds.shape[1], self.streams, count)
        weights = (priorities.min() / priorities) ** self.beta  # the batch's largest weight is 1
        return self.gather(slots, n_step, gamma, weights.astype(np.float32))

    def prioritise(self, slots: Array, errors: Array) -> None:
        if np.isfinite(errors).all():  # a diverged run is reported by its loss; the tree must stay usable
            priorities = (np.abs(errors, dtype=np.float64) + 1e-8) ** self.alpha
            self.highest = max(self.highest, float(priorities.max()))
            _set_all(self.tree, self.kinds.shape[1], slots, priorities)
