"""The hidden states of a recurrent policy's running episodes."""

import numpy as np

from rlrun.agents.base import Component
from rlrun.compiler.jit import Array
from rlrun.envs.base import Step


class Memory(Component):
    """Hidden states, with a row for each episode. A row is all zeros at its episode's start."""

    stored = {"rows": "rows"}

    def __init__(self, rows: Array) -> None:
        self.rows = rows  # the hidden states before the current observations
        self.next_rows = np.zeros_like(rows)  # the hidden states after the policy has acted on them

    def advance(self, step: Step) -> None:
        self.rows = np.where((step.valid & ~step.ended)[:, None], self.next_rows, np.float32(0))

    def abandon_episodes(self) -> None:
        self.rows = np.zeros_like(self.rows)
