"""Modules such as a user might write."""

import math

from torch import nn


class Plain(nn.Sequential):
    def __init__(self, obs_shape, outputs, width=8):
        first, last = nn.Linear(math.prod(obs_shape), width), nn.Linear(width, outputs)
        super().__init__(nn.Flatten(), first, nn.BatchNorm1d(width), nn.Dropout(0.2), nn.Tanh(), last)


class Lazy(nn.Sequential):
    def __init__(self, obs_shape, outputs):
        super().__init__(nn.Flatten(), nn.LazyLinear(outputs))


class Tied(nn.Sequential):
    def __init__(self, obs_shape, outputs):
        twice = nn.Linear(obs_shape[0], obs_shape[0])
        super().__init__(twice, twice, nn.Linear(obs_shape[0], outputs))


class TooNarrow(nn.Linear):
    def __init__(self, obs_shape, outputs):
        super().__init__(obs_shape[0], outputs - 1)


class Pretrained(nn.Sequential):
    """Its frozen encoder expects raw values near 1,050, and its dropout is left to learn as usual."""

    def __init__(self, obs_shape, outputs):
        norm = nn.BatchNorm1d(obs_shape[0]).requires_grad_(False).eval()
        norm.running_mean.fill_(1050.0)
        super().__init__(norm, nn.Dropout(0.1), nn.Linear(obs_shape[0], outputs))
