"""A heat pump, and a year of its log under a careless operator."""

import math
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

COLUMNS = "indoors", "outdoors", "price", "sun", "power", "hour"


class House(gymnasium.Env[Any, Any]):
    """A day in quarter hours. `thermostat` scores about -121,000, and random play -300,000."""

    observation_space = Box(
        np.array([-10, -20, 0, 0, 0, 0], "f"), np.array([50, 40, 400, 5000, 5000, 24], "f")
    )
    action_space = Box(15.0, 30.0, (1,))  # the set-point, in degrees

    def observe(self) -> Any:
        hour = self.t / 4
        self.outdoors = self.mean_outdoors + 4 * math.sin((hour - 9) / 12 * math.pi)
        self.price = 180.0 if 17 <= hour < 21 else 60.0 if hour < 6 else 100.0
        self.sun = max(0.0, self.noon_sun * math.sin((hour - 6) / 12 * math.pi))
        return np.array([self.indoors, self.outdoors, self.price, self.sun, self.power, hour], "f")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.t, self.power = 0, 0.0
        self.indoors, self.mean_outdoors, self.noon_sun = self.np_random.uniform([18, -5, 200], [22, 8, 2000])
        return self.observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.power = min(5000.0, max(0.0, 2500 * (float(action[0]) - self.indoors)))
        self.indoors += 900 * (3 * self.power + self.sun - 250 * (self.indoors - self.outdoors)) / 1.5e7
        bill, least = self.power * self.price / 100, 20.0 if 6 <= self.t / 4 < 23 else 17.0
        discomfort = max(0.0, least - self.indoors) + max(0.0, self.indoors - 24)
        self.t += 1
        return self.observe(), -(bill + 3000 * discomfort), False, self.t >= 96, {}


def thermostat(obs: Any) -> Any:
    """A scripted controller, which heats ahead of the dear hours."""
    until = {3: 18.0, 6: 22.5, 15: 20.9, 17: 22.0, 21: 20.6, 23: 20.9, 25: 18.0}
    return np.array([next(point for hour, point in until.items() if obs[5] < hour)], "f")


def write_log(path: Path, days: int = 365) -> list[str]:
    """Half of the set-points are random, so a day averages -156,000. Returns the words that read the file."""
    env, rng = House(), np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as file:
        print("day", *COLUMNS, "set_point", "reward", sep=",", file=file)
        for day in range(days):
            obs, over = env.reset(seed=5000 + day)[0], False
            while not over:
                action = 15 + 15 * rng.random(1) if rng.random() < 0.5 else thermostat(obs)
                after, reward, _, over, _ = env.step(action)
                print(day, *obs, *action, reward, sep=",", file=file)
                obs = after
    columns = "episode=day", f"obs=[{','.join(COLUMNS)}]", "action=[set_point]"
    return [f"data.path={path}", *(f"data.columns.{each}" for each in columns)]
