"""Prioritised replay (Schaul et al., 2016): items are drawn in proportion to (|error| + 1e-8) ** alpha.

Priorities are the leaves of a binary tree of sums, stored as an array with the root at index 1.
"""

import math
from typing import Any

import numpy as np

from rlrun.compiler.jit import Array, lean_kernel
from rlrun.compiler.streams import uniform
from rlrun.compiler.structs import Doubles, Indices, Vector, method
from rlrun.replay.uniform import NO_STEP, Replay, Slots


@lean_kernel
def _set(tree: Array, item: int, priority: float) -> None:
    node = len(tree) // 2 + item
    tree[node] = priority
    while node > 1:
        node //= 2
        tree[node] = tree[2 * node] + tree[2 * node + 1]


class PrioritisedReplay(Replay):
    alpha: float
    highest: float  # new steps get the highest priority so far, so that each is soon seen
    tree: Doubles
    known: Indices  # the ring heads when the tree was last updated
    stored = {"highest": "highest", "tree": "tree"}

    def __init__(self, *args: Any, alpha: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.alpha, self.highest = alpha, 1.0
        self.tree, self.known = np.zeros(2 << (self.kinds.size - 1).bit_length()), self.heads.copy()

    def size_in_bytes(self) -> int:
        return super().size_in_bytes() + self.tree.nbytes

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.known[:] = self.heads

    @method
    def draw(self, slots: Slots, weight: Vector) -> None:
        tree, length, leaves = self.tree, self.kinds.shape[1], len(self.tree) // 2
        lowest = np.inf
        for i in range(len(slots)):
            node, mass = 1, uniform(self.streams[0], 0.0, tree[1])
            while node < leaves:
                node *= 2
                if mass >= tree[node] and tree[node + 1] > 0:  # rounding must not lead into an empty branch
                    mass -= tree[node]
                    node += 1
            slots[i, 0], slots[i, 1] = divmod(node - leaves, length)
            lowest = min(lowest, tree[node])
        for i in range(len(slots)):  # the batch's largest weight is 1
            weight[i] = (lowest / tree[leaves + slots[i, 0] * length + slots[i, 1]]) ** self.beta

    @method
    def added(self) -> None:
        """Gives new steps the highest priority so far, and sets the priority of retired slots to 0."""
        length = self.kinds.shape[1]
        for env in range(len(self.heads)):
            for written in range(self.known[env], self.heads[env] + self.stack):
                holds_step = self.kinds[env, written % length] != NO_STEP
                _set(self.tree, env * length + written % length, self.highest if holds_step else 0.0)
            self.known[env] = self.heads[env]

    @method
    def prioritise(self, slots: Slots, errors: Vector) -> None:
        for error in errors:
            if not math.isfinite(error):  # a diverged run is reported by its loss; the tree must stay usable
                return
        for i in range(len(slots)):
            priority = (abs(np.float64(errors[i])) + 1e-8) ** self.alpha
            self.highest = max(self.highest, priority)
            _set(self.tree, slots[i, 0] * self.kinds.shape[1] + slots[i, 1], priority)
