"""From each player's value of its own action to the team's. The total never falls as one of those rises, so
the team's best joint action is each player's own best.

A mixer's `mix` is given its networks' outputs. It returns the totals, and a function that turns the loss's
gradient at the totals into its gradients at the players' values and at those outputs.
"""

from collections.abc import Callable, Sequence

import numpy as np

from rlrun.agents.base import Setup
from rlrun.jit import Array
from rlrun.networks.engine import Net
from rlrun.networks.spec import Layers, Shape

Backward = Callable[[Array], tuple[Array, list[Array]]]


class Sum:
    """VDN (Sunehag et al., 2018)."""

    @staticmethod
    def nets(setup: Setup) -> list[Net]:
        return []

    @staticmethod
    def mix(q: Array, outputs: Sequence[Array]) -> tuple[Array, Backward]:
        return q.sum(axis=1), lambda d_total: (d_total[:, None].repeat(q.shape[1], axis=1), [])


class Monotonic:
    """QMIX (Rashid et al., 2018): ELU(q @ |W1| + b1) @ |w2| + v.

    W1, b1 and w2 are linear in the state, and v comes from a network of it with one hidden layer.
    """

    @staticmethod
    def nets(setup: Setup) -> list[Net]:
        width, players, state = (
            setup.settings.mixer_width,
            len(setup.joint.players),
            (setup.joint.state_size,),
        )
        return [
            setup.engine.net(Layers(), Shape(state, (players + 2) * width), setup.seed_for("mixer")),
            setup.engine.net(Layers((width,)), Shape(state, 1), setup.seed_for("mixer's value")),
        ]

    @staticmethod
    def mix(q: Array, outputs: Sequence[Array]) -> tuple[Array, Backward]:
        raw, v = outputs[0].reshape(len(q), q.shape[1] + 2, -1), outputs[1][:, 0]
        w1, b1, w2 = np.abs(raw[:, :-2]), raw[:, -2], np.abs(raw[:, -1])
        inner = (q[:, None] @ w1)[:, 0] + b1
        slope = np.exp(np.minimum(inner, 0))
        hidden = np.maximum(inner, 0) + slope - 1  # the ELU

        def backward(d_total: Array) -> tuple[Array, list[Array]]:
            d_total, d_raw = d_total[:, None], np.sign(raw)
            d_inner = d_total * w2 * slope
            d_raw[:, :-2] *= q[:, :, None] * d_inner[:, None]
            d_raw[:, -2] = d_inner
            d_raw[:, -1] *= d_total * hidden
            return (w1 @ d_inner[:, :, None])[:, :, 0], [d_raw.reshape(len(q), -1), d_total]

        return (hidden * w2).sum(axis=1) + v, backward


MIXERS: dict[str, type[Sum | Monotonic]] = {"sum": Sum, "monotonic": Monotonic}
