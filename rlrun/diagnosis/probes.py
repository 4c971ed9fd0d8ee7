"""Probe tasks: tiny tasks with known answers, each of which tests one more part of an agent.

The idea is from Andy Jones's "Debugging RL". The first probe that fails shows where to look.
"""

from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

STATES = 4  # two start states, and two that the actions lead to


@dataclass(frozen=True)
class Probe:
    task: str  # completes "the probe in which ..."
    suspect: str
    starts: tuple[int, ...]
    pays: dict[int, tuple[float, float]]  # the two actions' rewards in each final state; other states lead on

    def best_side(self, state: int) -> int | None:
        """The better action in this state, 0 or 1, or None if both are equally good."""
        low, high = self.pays.get(state) or (self.pays[2 + state][0], self.pays[3 - state][0])
        return None if low == high else int(high > low)

    def value(self, state: int, gamma: float) -> float | None:
        """The state's optimal value.

        None for a last step whose action matters, where the action is checked.
        """
        if state not in self.pays:
            return gamma
        return self.pays[state][0] if self.best_side(state) is None else None

    def mirrored(self) -> "Probe":
        """A copy with each reward negated. An agent that learns nothing fails one of the two versions."""
        return replace(self, pays={state: (-low, -high) for state, (low, high) in self.pays.items()})


# Each probe has two "sides": a discrete action's two options, or a continuous action below and above 0.
PROBES = {
    "constant": Probe(
        "one step always pays 1",
        "the value's loss and its optimiser, and that nothing is added after the task has ended",
        (0,),
        {0: (1, 1)},
    ),
    "observation": Probe(
        "the reward depends on the observation",
        "that each reward is paired with its own observation, and that gradients reach the network",
        (0, 1),
        {0: (1, 1), 1: (-1, -1)},
    ),
    "action": Probe(
        "the reward depends on the action",
        "the signs in the policy's loss, and that the action which was taken is the one that is learned from",
        (0,),
        {0: (-1, 1)},
    ),
    "both": Probe(
        "the reward depends on the observation and the action",
        "that the policy reads the observation, and that a batch's rows stay aligned",
        (0, 1),
        {0: (1, -1), 1: (-1, 1)},
    ),
    "delayed": Probe(
        "the reward comes a step after the action that earned it",
        "the discount, and that targets or advantages include the rewards that follow a step",
        (0, 1),
        {2: (-1, -1), 3: (1, 1)},
    ),
}


class ProbeEnv(gymnasium.Env[Any, Any]):
    def __init__(self, name: str, mirrored: bool, discrete: bool, states: bool) -> None:
        self.probe = PROBES[name].mirrored() if mirrored else PROBES[name]
        self.observation_space = Discrete(STATES) if states else Box(0, 1, (STATES,))
        self.action_space = Discrete(2) if discrete else Box(-1, 1, (1,))

    def shown(self) -> Any:
        is_number = isinstance(self.observation_space, Discrete)
        return self.state if is_number else np.eye(STATES, dtype=np.float32)[self.state]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self.probe.starts[self.np_random.integers(len(self.probe.starts))]
        return self.shown(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        side = int(np.ravel(action)[0] > 0)
        if self.state in self.probe.pays:
            return self.shown(), float(self.probe.pays[self.state][side]), True, False, {}
        # From the second start it is the other action that leads to the reward.
        self.state = 2 + (side ^ self.state)
        return self.shown(), 0.0, False, False, {}
