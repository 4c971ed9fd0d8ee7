"""Control problems in physical units, as engineers write them. Each has a hand-written `controller`.

The defaults by kind were tuned on Tank, Battery and StockRoom. The others were written afterwards.
"""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class Plant(gymnasium.Env[Any, Any]):
    steps: int  # in an episode, which ends by a time limit

    def begin(self) -> None:
        raise NotImplementedError

    def readings(self) -> list[float]:
        raise NotImplementedError

    def advance(self, action: Any) -> float:
        """Returns the reward."""
        raise NotImplementedError

    def controller(self, obs: Any) -> Any:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.t = 0
        self.begin()
        return np.array(self.readings(), self.observation_space.dtype), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = self.advance(action if np.ndim(action) == 0 else float(action[0]))
        self.t += 1
        obs = np.array(self.readings(), self.observation_space.dtype)
        return obs, float(reward), False, self.t >= self.steps, {}


def box(*ends: tuple[float, float], dtype: Any = np.float32) -> Box:
    return Box(*np.array(ends, dtype).T, dtype=dtype)


class Tank(Plant):
    """Pump cubic metres a second, to hold the pressure at a tank's foot against a wandering demand."""

    observation_space = box((101_325, 150_000), (0, 0.01))  # pascals, and the demand
    action_space, steps, wanted = box((0, 0.012)), 100, 126_000

    def begin(self) -> None:
        self.pressure, self.demand = self.np_random.uniform([110_000, 0.002], [140_000, 0.007])

    def readings(self) -> list[float]:
        return [self.pressure, self.demand]

    def advance(self, flow: float) -> float:
        self.pressure = min(max(self.pressure + 3e5 * (flow - self.demand), 101_325), 150_000)
        self.demand = min(max(self.demand + self.np_random.normal(0, 3e-4), 0.001), 0.009)
        return -abs(self.pressure - self.wanted)

    def controller(self, obs: Any) -> Any:
        return [min(max(obs[1] + (self.wanted - obs[0]) / 3e5, 0), 0.012)]


class Battery(Plant):
    """Three days of buying and selling, in watts, at a price in euros for a watt-hour."""

    observation_space = box((0, 13_500), (0, 5e-4), (0, 24))  # the charge, the price and the hour
    action_space, steps = box((-5000, 5000)), 72

    def begin(self) -> None:
        self.charge, self.swing = self.np_random.uniform([0, 6e-5], [4000, 1.2e-4])

    def readings(self) -> list[float]:
        self.price = 2e-4 - self.swing * math.sin(self.t / 12 * math.pi) + self.np_random.normal(0, 5e-6)
        return [self.charge, self.price, self.t % 24]

    def advance(self, power: float) -> float:
        stored = min(max(power, -self.charge), 13_500 - self.charge)
        self.charge += stored
        return -self.price * (stored / 0.95 if stored > 0 else stored * 0.95)

    def controller(self, obs: Any) -> Any:
        return [{5: 4250, 6: 5000, 7: 5000, 17: -4250, 18: -5000, 19: -5000}.get(int(obs[2]), 0)]


class StockRoom(Plant):
    """Order up to five pallets of 200, which come the next day. Weekends sell more. Profit is in cents."""

    observation_space = box((0, 5000), (0, 1000), (0, 6))  # in stock, on order, and the weekday
    action_space, steps = Discrete(6), 56
    demands = (200, 200, 250, 300, 400, 700, 600)

    def begin(self) -> None:
        self.stock, self.coming = int(self.np_random.integers(200, 1000)), 0

    def readings(self) -> list[float]:
        return [self.stock, self.coming, self.t % 7]

    def advance(self, pallets: int) -> float:
        self.stock, self.coming = min(self.stock + self.coming, 5000), 200 * int(pallets)
        sold = min(self.stock, int(self.demands[self.t % 7] * self.np_random.uniform(0.7, 1.3)))
        self.stock -= sold
        return 499 * sold - 300 * self.coming - 25 * self.stock

    def controller(self, obs: Any) -> Any:
        today, tomorrow = (self.demands[(int(obs[2]) + ahead) % 7] for ahead in (0, 1))
        return int(np.clip(round((1.25 * tomorrow - max(obs[0] + obs[1] - today, 0)) / 200), 0, 5))


for plant in Plant.__subclasses__():
    gymnasium.register(f"{plant.__name__}-v0", f"{__name__}:{plant.__name__}")
