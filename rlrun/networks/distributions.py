"""A policy's distribution over actions: a head for each part of an action, each independent of the others."""

from __future__ import annotations

import math

from rlrun.networks.lazy import Tensor, torch

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
FORBIDDEN = -3e38  # not minus infinity, which times a probability of 0 would be NaN


def masked(values: Tensor, mask: Tensor | None, filler: float = FORBIDDEN) -> Tensor:
    """Returns `values`, with every action that `mask` forbids set to `filler`, which is below any other."""
    return values if mask is None else values.masked_fill(~mask, filler)


def _joined(columns: list[Tensor]) -> Tensor:
    """Joins an action's parts: a single discrete choice stays an integer, and all else is a row of floats."""
    if len(columns) == 1:
        return columns[0]
    return torch.cat([column.float().reshape(column.shape[0], -1) for column in columns], 1)


class ActionDistribution:
    """A categorical distribution for each discrete part of an action, and a Gaussian for any continuous part.

    `outputs` holds each choice's logits, and then the Gaussian's means. `log_std` is the same in every state.
    """

    def __init__(
        self, outputs: Tensor, choices: tuple[int, ...], log_std: Tensor | None, mask: Tensor | None
    ) -> None:
        logits, self.mean = outputs[:, : sum(choices)], outputs[:, sum(choices) :]
        heads = masked(logits, mask).split(list(choices), 1) if choices else ()
        self.log_probs, self.log_std = [head.log_softmax(1) for head in heads], log_std

    def log_prob(self, actions: Tensor) -> Tensor:
        """The log-probability of each whole action, shaped (batch,)."""
        actions = actions.reshape(len(actions), -1)
        terms = [head.gather(1, actions[:, i, None].long())[:, 0] for i, head in enumerate(self.log_probs)]
        if self.log_std is not None:
            deviations = (actions[:, len(self.log_probs) :] - self.mean) / self.log_std.exp()
            terms.append((-0.5 * deviations**2 - self.log_std - LOG_SQRT_2PI).sum(1))
        return sum(terms[1:], terms[0])

    def entropy(self) -> Tensor:
        """The entropy of each row's distribution, shaped (batch,)."""
        terms = [-(head.exp() * head).sum(1) for head in self.log_probs]
        if self.log_std is not None:
            terms.append((self.log_std + 0.5 + LOG_SQRT_2PI).sum().expand(len(self.mean)))
        return sum(terms[1:], terms[0])

    def divergence_of(self, other: ActionDistribution) -> Tensor:
        """Each row's KL divergence of `other` from this distribution, as if their spreads were equal."""
        pairs = zip(self.log_probs, other.log_probs, strict=True)
        terms = [(ours.exp() * (ours - theirs)).sum(1) for ours, theirs in pairs]
        if self.log_std is not None:
            terms.append(0.5 * ((other.mean - self.mean) / self.log_std.exp()).square().sum(1))
        return sum(terms[1:], terms[0])

    def mode(self) -> Tensor:
        return _joined([head.argmax(1) for head in self.log_probs] + [self.mean] * (self.log_std is not None))

    def sample(self, draws: Tensor) -> Tensor:
        """Samples actions from the random numbers in `draws`.

        A row of `draws` has a uniform number for each discrete choice, then a normal one for each continuous
        value.
        """
        columns = []
        for i, head in enumerate(self.log_probs):
            below = head.exp().cumsum(1)
            # The draw stays under the sum as it was rounded, so an action of probability 0 is never reached.
            columns.append((below <= draws[:, i, None].clamp(max=below[:, -1:] * (1 - 1e-7))).sum(1))
        if self.log_std is not None:
            columns.append(self.mean + self.log_std.exp() * draws[:, len(self.log_probs) :])
        return _joined(columns)
