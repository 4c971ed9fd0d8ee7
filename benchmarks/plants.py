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


class Motor(Plant):
    """Set a motor's volts, to follow a speed in revolutions a minute. The cost is the squared error."""

    observation_space = box((-1000, 9000), (0, 8000), (0, 0.05))  # the speed, the wanted one, and the load
    action_space, steps = box((0, 48)), 150

    def begin(self) -> None:
        self.speed = 0.0

    def readings(self) -> list[float]:
        if self.t % 50 == 0:
            self.wanted, self.load = self.np_random.uniform([1000, 0], [6500, 0.05])
        return [self.speed, self.wanted, self.load]

    def advance(self, volts: float) -> float:
        self.speed += 0.15 * (180 * volts - 20_000 * self.load - self.speed)
        return -((self.speed - self.wanted) ** 2)

    def controller(self, obs: Any) -> Any:
        return [min(max((obs[0] + (obs[1] - obs[0]) / 0.15 + 20_000 * obs[2]) / 180, 0), 48)]


class Dosing(Plant):
    """Dose litres of reagent a second, to hold a stream at 2 micromoles a litre. The clock is Unix time."""

    observation_space = box((0, 1e-5), (50, 400), (1.7e9, 1.9e9), dtype=np.float64)  # moles, flow and time
    action_space, steps = box((0, 2e-4)), 120

    def begin(self) -> None:
        self.strength, self.flow, self.start = self.np_random.uniform(
            [0, 100, 1.8e9], [4e-6, 300, 1.8e9 + 60]
        )

    def readings(self) -> list[float]:
        return [self.strength, self.flow, self.start + self.t]

    def advance(self, dose: float) -> float:
        self.strength += 0.2 * (min(5 * dose / self.flow, 1e-5) - self.strength)
        self.flow = min(max(self.flow + self.np_random.normal(0, 8), 50), 400)
        return -abs(self.strength - 2e-6)

    def controller(self, obs: Any) -> Any:
        return [min(max((obs[0] + (2e-6 - obs[0]) / 0.2) * obs[1] / 5, 0), 2e-4)]


class ServerFarm(Plant):
    """Stop a server, wait, or start one, through a day's requests. Servers and queues both cost dollars."""

    observation_space = box((1, 20), (0, 1e6), (0, 3e5))  # servers, queued requests, and new ones
    action_space, steps, rate = Discrete(3), 144, 12_000

    def begin(self) -> None:
        self.servers, self.queue, self.peak = 4, 0.0, self.np_random.uniform(60_000, 150_000)

    def readings(self) -> list[float]:
        usual = 30_000 + self.peak * math.sin(self.t / self.steps * math.pi) ** 2
        self.arrivals = usual * self.np_random.uniform(0.9, 1.1)
        return [self.servers, self.queue, self.arrivals]

    def advance(self, change: int) -> float:
        self.servers = min(max(self.servers + int(change) - 1, 1), 20)
        self.queue = min(max(self.queue + self.arrivals - self.rate * self.servers, 0), 1e6)
        return -(0.07 * self.servers + 1e-5 * self.queue)

    def controller(self, obs: Any) -> Any:
        return 1 + int(np.sign(math.ceil((obs[1] + obs[2]) / self.rate - 0.2) - obs[0]))


for plant in Plant.__subclasses__():
    gymnasium.register(f"{plant.__name__}-v0", f"{__name__}:{plant.__name__}")
