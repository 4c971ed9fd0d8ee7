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
from rlrun.compiler.live import unwatched
from rlrun.compiler.program import Program
from rlrun.envs.base import Step
from rlrun.errors import RunError
from rlrun.networks.lazy import Obs, Tensor, torch
from rlrun.networks.normaliser import scale_rewards
from rlrun.networks.recorded import RecordedByShape
from rlrun.networks.sequences import Sequences, filled_up, laid_out, room_for
from rlrun.replay.uniform import NO_STEP, STEP, HasRings, Sample
from rlrun.replay.windows import Windows, windows

OBSERVATIONS = 2  # the sequences' own, and those of their burn-in
WORST_SHARE = 0.9  # a window's priority is this much of its largest error, and the rest of its mean


class SequenceReplay(ExperienceReplay, HasRings):
    """Replay that samples windows of consecutive steps. `slots` are where the current batch's start."""

    stored = {"memory": "memory"}

    def __init__(self, agent: DeepAgent, settings: QSettings, length: int, burn_in: int) -> None:
        self.length, self.burn_in = min(length, settings.batch_size), burn_in
        draws = math.ceil(settings.batch_size / self.length)
        self.memory = agent.policy.start_memory(networks=1)
        self.row_errors = torch.zeros(draws * self.length, device=agent.device)
        super().__init__(agent, settings, draws=draws)
        self.memories = np.zeros((*self.buffer.kinds.shape, self.memory.rows.shape[1]), np.float32)

    def _record_update(self, in_place: bool) -> None:
        # A first batch in which no episode ends.
        kinds = np.full((1, self.burn_in + self.length + self.n_step + 1), STEP, np.uint8)
        kinds[0, -1] = NO_STEP
        starts, head = np.tile([0, self.burn_in], (self.size, 1)), np.array([kinds.shape[1] - 1])
        found = windows(kinds, head, starts, self.length, self.burn_in, self.n_step)
        found = found._replace(slots=0 * found.slots, burn_in_slots=0 * found.burn_in_slots)
        example = self._arrays(found, self.memory.rows)
        self.recorded = self.agent.recorded(self._update, example, OBSERVATIONS, RecordedByShape)

    def programs(self) -> list[tuple[Program, int]]:
        return [(self.recorded.program, 1)] if self.recorded else []

    def add(self, obs: Array, actions: Array, step: Step) -> None:
        heads = self.buffer.heads
        self.memories[np.arange(len(heads)), heads % self.memories.shape[1]] = self.memory.rows
        self.memory.advance(step)
        super().add(obs, actions, step)

    def sample(self) -> Sample:
        raise RunError("with memory, the replay gives its sequences only to the agent's `update`")

    def _update_from_python(self) -> None:
        buffer, policy = self.buffer, self.policy
        found = windows(buffer.kinds, buffer.heads, self.slots, self.length, self.burn_in, self.n_step)
        arrays = self._arrays(found, self.memories[*found.first_slots.T])
        if self.recorded:
            self.recorded(*arrays)
        else:
            seen = [part for obs in arrays[:OBSERVATIONS] for part in policy.tensors(obs)]
            self._update(*seen, *map(policy.tensor, arrays[OBSERVATIONS:]))
        if self.has_errors:
            sizes, window = np.abs(to_numpy(self.row_errors))[: len(found.window)], found.window
            firsts = np.flatnonzero(np.diff(window, prepend=-1))
            worst, total = np.maximum.reduceat(sizes, firsts), np.add.reduceat(sizes, firsts)
            self.errors[:] = WORST_SHARE * worst + (1 - WORST_SHARE) * total / np.bincount(window)

    def _arrays(self, found: Windows, memory: Array) -> list[Array]:
        """The arguments of `_update`. Rows are repeated until their number follows from the grid's shape."""
        is_recorded, learned = self.policy.setup.engine.is_compiled, len(self.row_errors)
        shape = room_for(found.lengths, self.length + self.n_step, is_recorded)
        grid, places = laid_out(found.lengths, shape)
        burn_in_grid = laid_out(found.burn_in_lengths, (self.burn_in, shape[1]))[0]
        # Only a window's first sequence has a burn-in.
        counts = learned + self.n_step * shape[1], self.size * self.burn_in
        leading_up = np.concatenate([found.burn_in_slots, found.slots])
        slots = np.concatenate([filled_up(found.slots, counts[0]), filled_up(leading_up, counts[1])])
        every = self.buffer.gather(slots, self.n_step, gamma_at(self.clock, self.policy.setup), self.weight)
        scale_rewards(self.normalisers.rewards, every.reward)
        obs, burn_in = np.split(self.policy.normalised(every.obs), counts[:1])
        steps, next_steps, window = (
            filled_up(rows, learned) for rows in (found.steps, found.next_steps, found.window)
        )
        columns = every.action[steps], every.reward[steps], every.discount[steps], self.weight[window]
        memory = filled_up(memory, shape[1])
        return [obs, burn_in, grid, burn_in_grid, memory, places[steps], places[next_steps], *columns]

    def _update(self, obs: Obs, masks: Tensor | None, burn_in: Obs, _: object, *others: Tensor) -> None:
        """Calls the agent's `update`. Its `obs` and `next_obs` are the same sequences, at other places."""
        grid, burn_in_grid, memory, places, next_places, action, reward, discount, weight = others
        now, later = (
            cast(Obs, Sequences(obs, grid, memory, wanted, (burn_in, burn_in_grid) if self.burn_in else None))
            for wanted in (places, next_places)
        )
        mask, next_mask = (
            None if masks is None else masks[grid].flatten(0, 1)[at] for at in (places, next_places)
        )
        self.agent.update(Transitions(now, action, reward, later, discount, weight, mask, next_mask))

    @unwatched
    def prioritise(self, errors: Tensor | Array) -> None:
        if self.settings.replay.prioritised and errors.shape == self.row_errors.shape:
            self.row_errors.copy_(torch.as_tensor(errors).detach())
            self.has_errors = 1

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self.memory.abandon_episodes()

    def replay_bytes(self) -> int:
        return super().replay_bytes() + self.memories.nbytes

    def written(self) -> dict[str, Array]:
        return {"memories": self.buffer.used(self.memories)}
