"""The compiled form of agents/off_policy.py: storing a step, and every update that is then due."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rlrun.agents.deep import DeepAgent
from rlrun.agents.off_policy import ExperienceReplay, OffPolicySettings, annealed
from rlrun.agents.schedules import Clock
from rlrun.compiled.agent import Outcome, Scaling, as_rows, gamma_of, masks_of, normalised, split
from rlrun.compiled.mlp import MLP
from rlrun.compiler.jit import Array
from rlrun.compiler.structs import Masks, Matrix, Struct, Vector, method
from rlrun.networks.normaliser import rescaled, reward_unit
from rlrun.replay.uniform import Replay, Sample, Slots, add_steps, gather

f32 = np.float32


class Batch(NamedTuple):
    """`Transitions`, as kernels take them."""

    obs: Matrix
    action: Matrix
    reward: Vector
    next_obs: Matrix
    discount: Vector
    weight: Vector
    masks: Masks
    next_masks: Masks


def batch_of(sample: Sample, net: MLP) -> Batch:
    """For `net`, or any other network that takes the same observations."""
    reward, discount, weight = (
        np.array(each, f32) for each in (sample.reward, sample.discount, sample.weight)
    )
    masks = (masks_of(obs, net.layout) for obs in (sample.obs, sample.next_obs))
    obs, next_obs = net.rows(sample.obs), net.rows(sample.next_obs)
    return Batch(obs, as_rows(sample.action), reward, next_obs, discount, weight, *masks)


class ReplayLearner(Struct):
    """For observations that are rows."""

    update: Callable[[Batch], Vector]  # the algorithm's own, which returns each item's error
    settings: OffPolicySettings
    clock: Clock
    scaling: Scaling
    replay: ExperienceReplay
    buffer: Replay
    frames: Array  # these four are the buffer's
    actions: Array
    rewards: Array
    ages: Array
    flags: int  # of the mask that ends each observation

    def __init__(self, agent: DeepAgent, replay: ExperienceReplay, update: Callable[[Batch], Vector]) -> None:
        self.update, self.settings, self.clock = update, replay.settings, agent.clock
        self.scaling, self.replay, self.buffer = Scaling(agent), replay, replay.buffer
        frames, self.actions, self.rewards, _, self.ages = replay.buffer.rings
        self.frames, self.flags = frames.view(f32), agent.setup.layout.mask  # records are stored as bytes

    @method
    def observe(self, obs: Matrix, actions: Matrix, step: Outcome) -> None:
        s, clock, buffer = self.settings, self.clock, self.buffer
        rings = self.frames, self.actions, self.rewards, buffer.kinds, self.ages
        reward = self.scaling.update(obs, step).reshape(len(obs), 1)
        outcome = step.obs, reward, step.terminated, step.truncated, step.valid
        add_steps(rings, buffer.heads, buffer.stack, obs, actions, outcome)
        buffer.added()
        while self.replay.rounds < clock.steps // s.update_every:
            self.replay.rounds += 1
            for _ in range(s.gradient_steps):
                slots = np.empty((s.batch_size, 2), np.int64)
                buffer.prioritise(slots, self.update(self.sample(slots)))
                clock.updates += 1

    @method
    def sample(self, slots: Slots) -> Batch:
        s, buffer, scaling, n = self.settings, self.buffer, self.scaling, len(slots)
        rings = self.frames, self.actions, self.rewards, buffer.kinds, self.ages
        width, stacked = buffer.stack * self.frames.shape[2], (n, buffer.stack, self.frames.shape[2])
        obs, next_obs = np.empty((n, width), f32), np.empty((n, width), f32)
        action = np.empty((n, self.actions.shape[2]), f32)
        reward, discount, weight = np.empty(n, f32), np.empty(n, f32), np.empty(n, f32)
        buffer.beta = annealed(s.replay.beta, self.clock)
        buffer.draw(slots, weight)
        out = obs.reshape(stacked), action, reward.reshape(n, 1), next_obs.reshape(stacked), discount
        gather(rings, slots, s.n_step, gamma_of(scaling), out)
        if scaling.reward is not None:
            unit = reward_unit(scaling.reward, scaling.return_spread)
            for i in range(n):
                reward[i] = rescaled(scaling.reward, reward[i], unit)
        obs, masks = split(normalised(scaling.obs, obs), self.flags)
        next_obs, next_masks = split(normalised(scaling.obs, next_obs), self.flags)
        return Batch(obs, action, reward, next_obs, discount, weight, masks, next_masks)
