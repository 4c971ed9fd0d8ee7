"""Replay for a recurrent network, as in R2D2 (Kapturowski et al., 2019).

Each step is stored with the hidden state that it was played with. That state is stale by the time the step is
sampled, so the network first runs over `burn_in` earlier steps, and learns only from the steps after them.
"""

from __future__ import annotations

import math
from typing import cast

import numpy as np

from rlrun.agents.deep import DeepAgent
from rlrun.agents.deep_settings import gamma_at
from rlrun.agents.off_policy import ExperienceReplay, Transitions
from rlrun.agents.targets import QSettings
from rlrun.attributes import to_numpy
from rlrun.compiler.jit import Array
from rlrun.envs.base import Step
from rlrun.networks.lazy import Obs, Tensor
from rlrun.networks.normaliser import scale_rewards
from rlrun.networks.sequences import Sequences
from rlrun.replay.uniform import HasRings, Sample
from rlrun.replay.windows import windows

WORST_SHARE = 0.9  # a window's priority is this much of its largest error, and the rest of its mean


class SequenceReplay(ExperienceReplay, HasRings):
    """Replay that samples windows of consecutive steps.

    A sample's `slots` are where its windows start. Its other arrays have a row for each step in the windows.
    """

    stored = {"memory": "memory"}

    def __init__(self, agent: DeepAgent, settings: QSettings, length: int, burn_in: int) -> None:
        self.length, self.burn_in = min(length, settings.batch_size), burn_in
        super().__init__(agent, settings, draws=math.ceil(settings.batch_size / self.length))
        self.memory = self.policy.start_memory(networks=1)
        self.memories = np.zeros((*self.buffer.kinds.shape, self.memory.rows.shape[1]), np.float32)

    def add(self, obs: Array, actions: Array, step: Step) -> None:
        heads = self.buffer.heads
        self.memories[np.arange(len(heads)), heads % self.memories.shape[1]] = self.memory.rows
        self.memory.advance(step)
        super().add(obs, actions, step)

    def _prepared(self, sample: Sample) -> Sample:
        """Expands the sampled steps into the windows that start at them, and normalises the observations."""
        s, buffer, starts, weight = self.settings, self.buffer, sample.slots, sample.weight
        self.windows = found = windows(
            buffer.kinds, buffer.heads, starts, self.length, self.burn_in, s.n_step
        )
        slots = np.concatenate([found.slots, found.burn_in_slots])
        every = buffer.gather(slots, s.n_step, gamma_at(self.clock, self.policy.setup), weight)
        learned = found.steps
        scale_rewards(self.normalisers.rewards, every.reward)
        self.obs = self.policy.normalised(every.obs)
        return Sample(
            self.obs[learned],
            every.action[learned],
            every.reward[learned],
            self.obs[found.next_steps],
            every.discount[learned],
            weight[found.window],
            starts,
        )

    def tensors(self, sample: Sample) -> Transitions:
        """Converts a sample to tensors.

        `obs` and `next_obs` are the same sequences, and differ only in the rows that they ask outputs for.
        """
        policy, found, split = self.policy, self.windows, len(self.windows.slots)
        burn_in: tuple[Obs, Array] | None = None
        if len(found.burn_in_slots):
            burn_in = policy.tensors(self.obs[split:])[0], found.burn_in_lengths
        memory = policy.tensor(self.memories[*found.first_slots.T])
        sequences = Sequences(policy.tensors(self.obs[:split])[0], found.lengths, memory, burn_in)
        obs, next_obs = (
            cast(Obs, sequences._replace(wanted=policy.tensor(rows)))
            for rows in (found.steps, found.next_steps)
        )
        return super().tensors(sample)._replace(obs=obs, next_obs=next_obs)

    def prioritise(self, errors: Tensor | Array) -> None:
        if not (self.is_prioritised and errors.shape == self.windows.window.shape):
            return
        sizes, window = np.abs(to_numpy(errors)), self.windows.window
        firsts = np.flatnonzero(np.diff(window, prepend=-1))
        worst, mean = np.maximum.reduceat(sizes, firsts), np.add.reduceat(sizes, firsts) / np.bincount(window)
        super().prioritise((WORST_SHARE * worst + (1 - WORST_SHARE) * mean).astype(np.float32))

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.memory.abandon_episodes()

    def replay_bytes(self) -> int:
        return super().replay_bytes() + self.memories.nbytes

    def written(self) -> dict[str, Array]:
        return {"memories": self.buffer.used(self.memories)}
