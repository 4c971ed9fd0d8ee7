"""Environments whose observations hold sets, or parts that only a critic may read."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Sequence


class Shelf(gymnasium.Env):
    """Say whether any box on the shelf is of the kind that is wanted. The shelf may be empty."""

    def __init__(self, most=4, stack=False, actions="discrete", grows=0, unit=1.0, offset=0.0, secret=1.0):
        self.most, self.stack, self.grows, self.unit, self.offset = most, stack, grows, unit, offset
        box = Dict(kind=Discrete(3, start=1), size=Box(offset, offset + unit, (2,), np.float64))
        self.observation_space = Dict(
            boxes=Sequence(box, stack=stack), wanted=Discrete(3), answer=Box(-9, 9, (1,))
        )
        self.action_space, self.steps, self.secret = (
            Discrete(2) if actions == "discrete" else Box(-1, 1, (1,)),
            0,
            secret,
        )

    def show(self):
        rng = self.np_random
        count = rng.integers(self.most + 1) + 100 * (0 < self.grows < self.steps)
        kinds, sizes, wanted = 1 + rng.integers(3, size=count), rng.random((count, 2)), rng.integers(3)
        sizes, self.answer = self.offset + self.unit * sizes, wanted + 1 in kinds
        boxes = tuple({"kind": kind, "size": size} for kind, size in zip(kinds, sizes, strict=True))
        return {
            "boxes": {"kind": kinds, "size": sizes} if self.stack else boxes,
            "wanted": wanted,
            "answer": np.float32([self.secret * self.answer]),
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.show(), {}

    def step(self, action):
        reward, self.t, self.steps = float((np.sum(action) > 0) == self.answer), self.t + 1, self.steps + 1
        return self.show(), reward, False, self.t == 5, {}


def looks_through(obs):
    """A controller for `Shelf`."""
    boxes = obs["boxes"]
    return int(
        obs["wanted"] + 1 in (boxes["kind"] if isinstance(boxes, dict) else [x["kind"] for x in boxes])
    )


class Peek(gymnasium.Env):
    """One step, which pays the hidden number whatever is done."""

    def __init__(self, actions="discrete", picture=False):
        self.action_space = Discrete(2) if actions == "discrete" else Box(-1, 1, (1,))
        hidden = Box(0, 1, (8, 8, 1) if picture else (1,))
        self.observation_space = Dict(hidden=hidden, seen=Box(0, 1, (2,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pay, seen = self.np_random.random(), self.np_random.random(2, np.float32)
        self.obs = {
            "hidden": np.full(self.observation_space["hidden"].shape, self.pay, np.float32),
            "seen": seen,
        }
        return self.obs, {}

    def step(self, action):
        return self.obs, self.pay, True, False, {}
