"""What a policy with a recurrent network remembers of its running episodes."""

import numpy as np

from rlrun.agents.base import Component
from rlrun.compiler.jit import Array
from rlrun.envs.base import Step


class Memory(Component):
    """A row for each episode. It is all zeros at an episode's start."""

    stored = {"rows": "rows"}

    def __init__(self, rows: Array) -> None:
        self.rows = rows  # of the steps before the observations at hand
        self.next_rows = np.zeros_like(rows)  # and with those, once the policy has acted on them

    def advance(self, step: Step) -> None:
        self.rows = np.where((step.valid & ~step.ended)[:, None], self.next_rows, np.float32(0))

    def abandon_episodes(self) -> None:
        self.rows = np.zeros_like(self.rows)
