"""The rows of a batch that come from recorded episodes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlrun.agents.normalisers import Normalisers, ObsNormaliser
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import make_streams
from rlrun.compiler.structs import Doubles, Flags, Struct, Vector, method
from rlrun.data.dataset import Dataset, Filled
from rlrun.errors import UserError
from rlrun.replay.uniform import Gatherer, Replay, Slots
from rlrun.state import Stateful


def for_bootstrapping(data: Dataset, agent: Any) -> Filled:
    """The data for an agent that learns values from it."""
    data.rewarded("Learning values from data")
    if data.spaces.layout.mask and not (data.fitted.flags or agent.offline):
        raise UserError(
            f"This environment has action masks, and {data.settings.path} has none, so its steps would be "
            "valued by forbidden actions. Name the mask's columns as 'data.columns.mask=[...]'."
        )
    filled = data.filled(data.for_learning)
    if not filled.replay.kinds.any():
        raise UserError(
            f"Each episode of {data.settings.path} has one row and ends by a time limit, so no step leads "
            "anywhere. If the task ends there, add a column `terminated` that holds 1."
        )
    return filled


class RecordedRows(Struct, Stateful):
    """Draws recorded steps into the last rows of a batch's arrays.

    The agent's running statistics take in all of the data first, since any batch may hold any of it.
    """

    buffer: Replay
    slots: Slots
    weight: Vector
    gather: Callable[[Slots, int, float], None]

    stored = {"streams": "streams"}

    def __init__(self, agent: Any, data: Filled, rows: tuple[Array, ...], weight: Vector) -> None:
        self.buffer, self.slots, self.weight = data.replay, np.zeros((len(weight), 2), np.int64), weight
        self.streams = self.buffer.streams = make_streams([agent.setup.seed_for("data")])
        self.gather, self.data = Gatherer(self.buffer.rings, rows).gather, data
        self.buffer.actions[0] = agent.policy.as_replayed(self.buffer.actions[0])
        own: Normalisers = agent.normalisers
        for block in data.blocks() if isinstance(own.obs, ObsNormaliser) else ():
            own.obs.take_in(block.obs)  # type: ignore[union-attr]
        rewards, ended, _ = self.steps()
        own.for_one_episode().take_in_turn(rewards, ended)
        self.buffer.rewards[0, data.places, 0] = rewards

    def steps(self) -> tuple[Doubles, Flags, Flags]:
        """Each step's reward, whether it ended its episode, and whether a time limit did that."""
        data = self.data
        ended, truncated = np.zeros((2, len(data.places)), np.bool_)
        lasts = data.lengths.cumsum() - 1
        ended[lasts], truncated[lasts] = True, ~data.terminated
        return self.buffer.rewards[0, data.places, 0].astype(np.float64), ended, truncated

    @method
    def draw(self, n_step: int, gamma: float) -> None:
        self.buffer.draw(self.slots, self.weight)
        self.gather(self.slots, n_step, gamma)
