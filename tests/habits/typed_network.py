"""A network whose arguments have types that YAML lacks."""

import itertools
import math

from torch import nn


class Gated(nn.Sequential):
    def __init__(self, obs_shape, outputs, sizes: tuple[int, ...], gate: nn.Module):
        widths = (math.prod(obs_shape),) + sizes + (outputs,)  # noqa: RUF005
        layers = [nn.Linear(*pair) for pair in itertools.pairwise(widths)]
        super().__init__(nn.Flatten(), *layers[:-1], gate, layers[-1])
