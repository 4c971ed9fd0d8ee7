"""More ways for a loss or a network to depend on Python. `weight` gives each one's weight of `pull`."""

import collections
import functools
import itertools
import math
import time
import types
from dataclasses import dataclass, replace
from random import random as chance

import numpy as np
import torch
from torch import nn

import rlrun
from tests.agents.researchers import pull

LEVEL, TICKS, TABLE = 1.0, 0, np.ones(3)
CONFIG, COUNTER = types.SimpleNamespace(level=1.0), itertools.count()


class Weighted(rlrun.DQN):
    def loss(self, batch):
        return super().loss(batch) + self.weight(batch) * pull(self, batch)


def weighted(name, weight, **held):
    """A subclass with these attributes, each made by its function."""

    def init(self, setup, clock):
        rlrun.DQN.__init__(self, setup, clock)
        vars(self).update({key: make() for key, make in held.items()})

    globals()[name] = type(name, (Weighted,), {"weight": weight, "__init__": init, "__module__": __name__})
    return name


def ticking(self, batch):
    global TICKS
    TICKS += 1
    return min(self.clock.updates, 3)


def appending(self, batch):
    self.history.append(1)
    return len(self.history) / 10


def remembering(self, batch):
    before, self.last = self.last, batch.reward.mean()
    return before


def by_setattr(self, batch):
    setattr(self, "calls", self.calls + 1)  # noqa: B010
    return self.calls / 10


def swallowing(self, batch):
    try:
        return float(batch.reward.mean())
    except:  # noqa: E722
        return 0.0


def rounding(self, batch):
    try:
        return round(self.clock.steps / 50)
    except TypeError:
        return 0.0


def zero_averages(agent):
    for state in agent.optimiser.state:
        state.update({name: torch.zeros_like(value) for name, value in state.items()})


def moving_average(self, batch):
    self.average.data = 0.9 * self.average.data + 0.1 * batch.reward.mean()
    return self.average


def aliased(self, batch):
    share = total = self.clock.steps / self.clock.budget
    total += 1
    return share * total


def in_a_tensor(self, batch):
    with torch.no_grad():
        return self.average.lerp_(batch.reward.mean(), 0.1).clone()


def stepping(self, batch):
    self.own_optimiser.zero_grad()
    return 1.0


def counter():
    count = 0

    def weight(self, batch):
        nonlocal count
        count = self.clock.updates
        return count / 10

    return weight


@functools.cache
def cached():
    return 2.0


# Each with what the run must name.
ON_PYTORCH = {
    weighted("Ticking", ticking): "`TICKS`",
    weighted("Appending", appending, history=list): "a change to Python state",
    weighted("Queueing", appending, history=collections.deque): "`self.history",
    weighted("Remembering", remembering, last=lambda: torch.zeros(())): "`self.last`",
    weighted("BySetattr", by_setattr, calls=int): "`setattr`",
    weighted("Swallowing", swallowing): "a Python branch",
    weighted("Averaging", moving_average, average=lambda: torch.zeros(())): ".data =",
    weighted("Typed", lambda self, batch: 1 + isinstance(self.lr, float)): "`isinstance`",
    weighted("Identical", lambda self, batch: 1 + ((self.clock.steps > 40) is True)): "`is`",
    weighted("Rounding", rounding): "TypeError",
    weighted("Inverted", lambda self, batch: ~(self.clock.steps > 40)): "`~`",
    weighted("Closure", counter()): "`count`",
    weighted("Cached", lambda self, batch: cached()): "`cached`",
    weighted("Timed", lambda self, batch: float(time.time() > 0)): "`time.time`",
    weighted("Imported", lambda self, batch: chance()): "`chance`",
    weighted(
        "Drawing", lambda self, batch: self.rng.random(), rng=lambda: np.random.default_rng(0)
    ): "`self.rng",
    weighted(
        "Seeded", lambda self, batch: torch.rand((), generator=self.rng), rng=torch.Generator
    ): "`self.rng`",
    weighted("Iterating", lambda self, batch: next(COUNTER) * 0 + 1): "`COUNTER`",
    weighted("FromArray", lambda self, batch: TABLE[0]): "`TABLE`",
    weighted("Listed", lambda self, batch: batch.reward.tolist()[0]): "`tolist`",
    weighted("Rebuilt", lambda self, batch: torch.tensor([batch.reward[0]])[0]): "a Python branch",
    weighted("Exponential", lambda self, batch: math.exp(-self.clock.steps / 100)): "a Python branch",
    weighted("ByKey", lambda self, batch: {32: 5.0}.get(self.clock.steps, 0)): "as the key",
    weighted("Sampling", lambda self, batch: float(self.replay.sample().reward[0])): "can change",
    weighted("Masking", lambda self, batch: batch.reward[batch.reward > 0].sum()): "a shape that varies",
    weighted("Sorting", lambda self, batch: batch.reward.sort()[0][0]): "aten.sort",
    weighted(
        "Stepping", stepping, own_optimiser=lambda: torch.optim.SGD([torch.zeros(1, requires_grad=True)])
    ): "`self.own_optimiser",
}
# Each of these is recorded, and a test then changes what it reads.
CHANGES = {
    weighted("Global", lambda self, batch: LEVEL): lambda agent: globals().update(LEVEL=30.0),
    weighted("Namespace", lambda self, batch: CONFIG.level): lambda agent: vars(CONFIG).update(level=30.0),
    weighted("Attribute", lambda self, batch: self.level, level=float): lambda agent: vars(agent).update(
        level=30.0
    ),
    weighted("OfClass", lambda self, batch: type(self).level): lambda agent: setattr(
        type(agent), "level", 30.0
    ),
    weighted("InPlace", lambda self, batch: self.level, level=lambda: torch.ones(())): (
        lambda agent: agent.level.fill_(30)
    ),
    weighted("Replaced", lambda self, batch: self.level, level=lambda: torch.ones(())): (
        lambda agent: vars(agent).update(level=torch.tensor(30.0))
    ),
    weighted("Moved", lambda self, batch: self.level, level=lambda: torch.ones(())): (
        lambda agent: setattr(agent.level, "data", torch.tensor(30.0))
    ),
    weighted("Slope", lambda self, batch: -self.bend(-torch.ones(())), bend=nn.LeakyReLU): (
        lambda agent: setattr(agent.bend, "negative_slope", 30.0)
    ),
    weighted("Frozen", lambda self, batch: 1.0): lambda agent: agent.policy.net.out.bias.data.add_(3),
    weighted("Reset", lambda self, batch: 1.0): (
        lambda agent: setattr(agent.policy.net.out.bias, "data", agent.policy.net.out.bias.data + 3)
    ),
    weighted("Hooked", lambda self, batch: 1.0): (
        lambda agent: agent.policy.net.out.register_forward_hook(lambda module, inputs, out: 2 * out)
    ),
    weighted("Forgetting", lambda self, batch: 1.0): zero_averages,
    weighted("Clipping", lambda self, batch: 1.0): (
        lambda agent: setattr(agent.optimiser, "settings", replace(agent.settings, max_grad_norm=1e-3))
    ),
    weighted("Thawed", lambda self, batch: 1.0): lambda agent: object.__setattr__(agent.settings, "lr", 0.1),
}
globals()["OfClass"].level = 1.0
COMPILED = [
    weighted("Accumulating", in_a_tensor, average=lambda: torch.zeros(())),
    weighted("Scheduled", lambda self, batch: self.lr * 1000 * self.setup.schedule.epsilon.at(self.clock)),
    weighted("InUnits", lambda self, batch: self.policy.reward_unit),
    weighted("Periodic", lambda self, batch: 5.0 * (self.clock.updates % 3 == 0) + self.clock.episodes // 7),
    weighted("Constants", lambda self, batch: sum(np.log(k) * math.pi for k in (2, 3)) / len(batch.reward)),
    weighted("Aliased", aliased),
    weighted(
        "Stairs", lambda self, batch: (self.clock.steps > 60) + (self.clock.steps > 120) - (self.lr < 0)
    ),
    weighted("Tenths", lambda self, batch: (self.clock.steps / 240) // 0.1),
    weighted("Capped", lambda self, batch: torch.tensor(abs(-self.clock.steps) / 100).clamp(max=1)),
    weighted("Rewarding", lambda self, batch: batch._replace(reward=batch.reward + 1).reward.mean()),
    *("Listing", "Built"),
]


def patched(name, part, method, changed):
    """A subclass that gives one of its parts another method."""

    def init(self, setup, clock):
        rlrun.DQN.__init__(self, setup, clock)
        own = getattr(getattr(self, part), method)
        setattr(getattr(self, part), method, lambda *args: changed(own, *args))

    globals()[name] = type(name, (rlrun.DQN,), {"__init__": init, "__module__": __name__})
    return name


def tenfold(own, *args):
    return own(*args[:-1], args[-1]._replace(reward=10 * args[-1].reward))


PATCHED = [
    patched("OwnAdd", "replay", "add", tenfold),
    patched("OwnScale", "normalisers", "update", tenfold),
    patched("OwnActions", "exploration", "act", lambda own, obs: 0 * own(obs)),
]


class Listing(rlrun.DQN):
    @dataclass(frozen=True, kw_only=True)
    class Settings(rlrun.DQN.Settings):
        weights: list[float] = (1.0, 2.0)

    def loss(self, batch):
        return super().loss(batch) + sum(self.settings.weights) * pull(self, batch)


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, gradient):
        return 2 * gradient * ctx.saved_tensors[0]


class Residual(nn.Module):
    def __init__(self, obs_shape, outputs, width=16):
        super().__init__()
        self.scale, self.first, self.last = 0.5, nn.Linear(obs_shape[0], width), nn.Linear(width, outputs)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU()) for _ in range(2)
        )

    def forward(self, x):
        x = self.first(x)
        for block in self.blocks:
            x = x + self.scale * block(x)
        return self.last(x + 0.1 * Square.apply(x))


class Built(Residual):
    def __init__(self, obs_shape, outputs):
        super().__init__(obs_shape, outputs)
        self.build(outputs)

    def build(self, outputs):
        self.head, self.gain = nn.Linear(outputs, outputs), 2.0

    def forward(self, x):
        return self.gain * self.head(super().forward(x))


class Centred(Residual):
    def __init__(self, obs_shape, outputs):
        super().__init__(obs_shape, outputs)
        nn.init.zeros_(self.last.weight)

    def forward(self, x):
        return super().forward(x - x.mean(0))


class Noisy(Residual):
    def forward(self, x):
        return super().forward(x + 0.1 * torch.randn_like(x))


class Tracking(Residual):
    def __init__(self, obs_shape, outputs):
        super().__init__(obs_shape, outputs)
        self.register_buffer("seen", torch.zeros(()))

    def forward(self, x):
        return super().forward(x) / self.seen.add_(1).clamp(max=3)


class Fading(Residual):
    def forward(self, x):
        self.scale *= 0.999
        return super().forward(x)


class Convolving(nn.Conv1d):
    def __init__(self, obs_shape, outputs):
        super().__init__(1, outputs, 2, dilation=obs_shape[0] - 1)

    def forward(self, x):
        return super().forward(x[:, None])[:, :, 0]
