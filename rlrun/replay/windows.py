"""Runs of consecutive steps from replay, for recurrent networks.

A window is a fixed number of slots of one ring, starting at a sampled slot. It is cut into a sequence for
each episode that it touches. So every step is equally likely to be learned from, wherever it is in its
episode.
"""

from typing import NamedTuple

import numpy as np

from rlrun.compiler.jit import Array, kernel
from rlrun.replay.uniform import NO_STEP, STEP


class Windows(NamedTuple):
    slots: Array  # each sequence's steps, and then the observations that its last targets need
    lengths: Array  # how many slots each sequence has
    burn_in_slots: Array  # the steps that lead up to each sequence
    burn_in_lengths: Array
    first_slots: Array  # where each sequence's burn-in begins, and so the stored memory that it starts from
    steps: Array  # which of `slots` are learned from
    next_steps: Array  # for each learned step, which of `slots` its n steps led to
    window: Array  # for each learned step, the window that it is in


@kernel
def _cut(kinds: Array, heads: Array, starts: Array, length: int, burn_in: int, n_step: int) -> Array:
    """Cuts windows into sequences.

    Returns a row for each sequence: its window, its environment, its first position, its burn-in length, its
    number of steps, and the number of observations after them.
    """
    found, count, size = np.empty((len(starts) * length, 6), np.int64), 0, kinds.shape[1]
    for window in range(len(starts)):
        env, at = starts[window, 0], starts[window, 1]
        ring, end = kinds[env], at + min(length, (heads[env] - at) % size)  # it stops at the newest step
        while at < end:
            if ring[at % size] == NO_STEP:
                at += 1
                continue
            before, steps, after = 0, 1, 0
            while before < burn_in and ring[(at - before - 1) % size] == STEP:
                before += 1
            while (
                at + steps < end
                and ring[(at + steps - 1) % size] == STEP
                and ring[(at + steps) % size] != NO_STEP
            ):
                steps += 1
            while after < n_step and ring[(at + steps + after - 1) % size] == STEP:
                after += 1
            row = found[count]
            row[0], row[1], row[2], row[3], row[4], row[5] = window, env, at, before, steps, after
            count, at = count + 1, at + steps
    return found[:count]


def windows(kinds: Array, heads: Array, starts: Array, length: int, burn_in: int, n_step: int) -> Windows:
    window, env, first, before, steps, after = _cut(kinds, heads, starts, length, burn_in, n_step).T

    def slots(first: Array, counts: Array) -> Array:
        return np.column_stack([env.repeat(counts), runs(first, counts) % kinds.shape[1]])

    lengths = steps + after
    ends = lengths.cumsum()
    learned = runs(ends - lengths, steps)
    return Windows(
        slots(first, lengths),
        lengths,
        slots(first - before, before),
        before.copy(),
        slots(first - before, np.ones_like(first)),
        learned,
        np.minimum(learned + n_step, (ends - 1).repeat(steps)),  # past the task's end, any will do
        window.repeat(steps),
    )


def runs(firsts: Array, counts: Array) -> Array:
    """Concatenates ranges that start at `firsts`, of length `counts`: runs([5, 0], [2, 3]) is 5 6 0 1 2."""
    return (firsts - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum())
