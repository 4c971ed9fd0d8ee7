"""Replay with n-step returns, which stores each observation, and each frame of a stack, once.

Every environment has its own ring of slots, in time order. A slot holds an observation and, unless it is
NO_STEP, the step taken from it; that step's next observation is then in the following slot. So the last
observation of an episode that was cut short keeps a NO_STEP slot to itself.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rlrun.envs.base import Step
from rlrun.jit import Array, kernel
from rlrun.state import Stateful
from rlrun.streams import integer, make_streams

NO_STEP, STEP, TERMINAL_STEP = 0, 1, 2
RINGS = ("frames", "actions", "rewards", "kinds", "ages")


class Sample(NamedTuple):
    obs: Array
    action: Array
    reward: Array  # the discounted sum of up to n rewards
    next_obs: Array  # where those steps led
    discount: Array  # gamma to the number of those steps, or 0 if they ended the task
    done: Array  # whether they ended the task
    weight: Array  # each item's importance weight
    slots: Array  # (environment, position) of each item


@kernel
def _copy(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def _add(rings: Any, heads: Array, stack: int, obs: Array, action: Array, step: Any) -> None:
    frames, actions, rewards, kinds, ages = rings
    next_obs, reward, terminated, truncated, valid = step
    length, newest = kinds.shape[1], obs.shape[1] - frames.shape[2]  # where a stack's newest frame begins
    for env in range(len(heads)):
        if not valid[env]:
            continue
        here, after = heads[env] % length, (heads[env] + 1) % length
        _copy(frames[env, here], obs[env, newest:])
        _copy(actions[env, here], action[env])
        _copy(rewards[env, here], reward[env])
        kinds[env, here] = TERMINAL_STEP if terminated[env] else STEP
        _copy(frames[env, after], next_obs[env, newest:])
        ages[env, after] = 0 if terminated[env] else min(ages[env, here] + 1, stack - 1)
        heads[env] += 1
        _vacate(kinds[env], heads[env], stack)
        if truncated[env] and not terminated[env]:
            _cut(kinds[env], ages[env], heads[env:], stack)


@kernel
def _vacate(kinds: Array, head: int, stack: int) -> None:
    """Retires the slot at the head, and the oldest ones, whose stacks reach back into it."""
    for ahead in range(stack):
        kinds[(head + ahead) % len(kinds)] = NO_STEP


@kernel
def _cut(kinds: Array, ages: Array, head: Array, stack: int) -> None:
    """Leaves the observation at the head where it is, and begins an episode in the next slot."""
    head[0] += 1
    ages[head[0] % len(kinds)] = 0
    _vacate(kinds, head[0], stack)


@kernel
def _draw(kinds: Array, heads: Array, streams: Array, count: int) -> Array:
    slots, used = np.empty((count, 2), np.int64), min(heads.max(), kinds.shape[1])
    found = 0
    while found < count:
        env, position = integer(streams[0], 0, len(kinds) - 1), integer(streams[0], 0, used - 1)
        slots[found, 0], slots[found, 1] = env, position
        found += kinds[env, position] != NO_STEP
    return slots


@kernel
def _restack(frames: Array, ages: Array, env: int, position: int, out: Array) -> None:
    """Rebuilds an observation. A stack that reaches back before its episode repeats the first frame."""
    stack = len(out)
    for i in range(stack):
        back = min(stack - 1 - i, ages[env, position]) if stack > 1 else 0
        _copy(out[i], frames[env, position - back])  # a negative index wraps around the ring


@kernel
def _gather(rings: Any, slots: Array, n_step: int, gamma: float, out: Any) -> None:
    frames, actions, rewards, kinds, ages = rings
    obs, action, reward, next_obs, discount, done = out
    ends = np.empty(len(slots), np.int64)
    for i in range(len(slots)):
        env, position = slots[i, 0], slots[i, 1]
        factor, ended = 1.0, False
        for _ in range(n_step):
            for j in range(reward.shape[1]):
                reward[i, j] += factor * rewards[env, position, j]
            ended = kinds[env, position] == TERMINAL_STEP
            factor *= gamma
            position = position + 1 if position + 1 < kinds.shape[1] else 0
            if ended or kinds[env, position] == NO_STEP:
                break
        ends[i], discount[i], done[i] = position, 0.0 if ended else factor, ended
    for i in range(len(slots)):  # a loop without branches lets the cache misses overlap
        env, position = slots[i, 0], slots[i, 1]
        _restack(frames, ages, env, position, obs[i])
        _restack(frames, ages, env, ends[i], next_obs[i])
        _copy(action[i], actions[env, position])


class Field(NamedTuple):
    shape: tuple[int, ...] = ()
    dtype: Any = np.float32


class Replay(Stateful):
    """With `stack` above 1, an observation's first axis is its frames, oldest first."""

    scratch = (*RINGS, "rings", "fields")

    def __init__(
        self,
        capacity: int,
        envs: int,
        obs: Field,
        action: Field,
        seed: int,
        stack: int = 1,
        reward_shape: tuple[int, ...] = (),
    ) -> None:
        self.fields, self.stack = (obs, action, Field(reward_shape)), stack
        slots = (envs, max(math.ceil(capacity / envs), 2) + stack)
        self.frames = np.zeros((*slots, math.prod(obs.shape) // stack), obs.dtype)
        self.actions = np.zeros((*slots, math.prod(action.shape)), action.dtype)
        self.rewards = np.zeros((*slots, math.prod(reward_shape)), np.float32)
        self.kinds = np.zeros(slots, np.uint8)
        self.ages = np.zeros(slots, np.uint8)  # earlier frames of the same episode that a stack may use
        self.rings = tuple(getattr(self, name) for name in RINGS)
        self.heads = np.zeros(envs, np.int64)  # slots ever written
        self.streams = make_streams([seed])

    def add(self, obs: Array, action: Array, step: Step) -> None:
        n = len(obs)
        outcome = (
            step.obs.reshape(n, -1),
            step.reward.reshape(n, -1),
            step.terminated,
            step.truncated,
            step.valid,
        )
        _add(self.rings, self.heads, self.stack, obs.reshape(n, -1), action.reshape(n, -1), outcome)

    def cut(self) -> None:
        """Ends every episode where it stands, as a time limit would."""
        for env in range(len(self.heads)):
            _cut(self.kinds[env], self.ages[env], self.heads[env:], self.stack)

    def sample(self, count: int, n_step: int, gamma: float) -> Sample:
        slots = _draw(self.kinds, self.heads, self.streams, count)
        return self.gather(slots, n_step, gamma, np.ones(count, np.float32))

    def gather(self, slots: Array, n_step: int, gamma: float, weight: Array) -> Sample:
        n = len(slots)
        obs_field, action_field, reward_field = self.fields
        obs, next_obs = np.empty((2, n, self.stack, self.frames.shape[2]), obs_field.dtype)
        action = np.empty((n, self.actions.shape[2]), action_field.dtype)
        reward = np.zeros((n, self.rewards.shape[2]), np.float32)
        discount, done = np.empty(n, np.float32), np.empty(n, np.bool_)
        _gather(self.rings, slots, n_step, gamma, (obs, action, reward, next_obs, discount, done))
        return Sample(
            obs.reshape(n, *obs_field.shape),
            action.reshape(n, *action_field.shape),
            reward.reshape(n, *reward_field.shape),
            next_obs.reshape(n, *obs_field.shape),
            discount,
            done,
            weight,
            slots,
        )

    def state_dict(self) -> dict[str, Any]:
        used = self.heads.max() + 1  # memory that was never written is neither saved nor touched
        return super().state_dict() | {name: getattr(self, name)[:, :used] for name in RINGS}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict({name: value for name, value in state.items() if name not in RINGS})
        for name in RINGS:
            getattr(self, name)[:, : state[name].shape[1]] = state[name]
