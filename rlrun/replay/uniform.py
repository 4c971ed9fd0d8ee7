"""Replay with n-step returns, which stores each observation, and each frame of a stack, once.

Every environment has its own ring of slots, in time order. A slot holds an observation and, unless it is
NO_STEP, the step taken from it; that step's next observation is then in the following slot. So the last
observation of an episode that was cut short keeps a NO_STEP slot to itself.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import DTypeLike

from rlrun.compiler.jit import Array, aligned_zeros, inlined, lean_kernel
from rlrun.compiler.streams import Streams, integer, make_streams
from rlrun.compiler.structs import Indices, Struct, Vector, method
from rlrun.envs.base import Step
from rlrun.replay.prefetch import prefetch
from rlrun.state import Stateful, require_alike

NO_STEP, STEP, TERMINAL_STEP = 0, 1, 2
RINGS = ("frames", "actions", "rewards", "kinds", "ages")
Slots = Annotated[Array, types.int64[:, ::1]]  # (environment, position) of each item


class Sample(NamedTuple):
    obs: Array
    action: Array
    reward: Array  # the discounted sum of up to n rewards
    next_obs: Array  # where those steps led
    discount: Array  # gamma to the number of those steps, or 0 if they ended the task
    weight: Array  # each item's importance weight
    slots: Slots


@inlined
def _store(ring: Array, env: int, position: int, rows: Array, skip: int) -> None:
    for j in range(ring.shape[2]):  # an unsigned index cannot wrap around, which lets the loop vectorise
        ring[env, position, j] = rows[env, np.uint64(skip + j)]


@lean_kernel
def add_steps(rings: Any, heads: Array, stack: int, obs: Array, action: Array, outcome: Any) -> None:
    frames, actions, rewards, kinds, ages = rings
    next_obs, reward, terminated, truncated, valid = outcome
    length, newest = kinds.shape[1], obs.shape[1] - frames.shape[2]  # where a stack's newest frame begins
    for env in range(len(heads)):
        if not valid[env]:
            continue
        here = heads[env] % length
        after = here + 1 if here + 1 < length else 0
        _store(frames, env, here, obs, newest)
        _store(actions, env, here, action, 0)
        _store(rewards, env, here, reward, 0)
        kinds[env, here] = TERMINAL_STEP if terminated[env] else STEP
        _store(frames, env, after, next_obs, newest)
        _advance(
            kinds, ages, heads, env, stack, 0 if terminated[env] else min(ages[env, here] + 1, stack - 1)
        )
        if truncated[env] and not terminated[env]:
            _advance(kinds, ages, heads, env, stack, 0)  # the last observation stays behind in its slot


@inlined
def _advance(kinds: Array, ages: Array, heads: Array, env: int, stack: int, age: int) -> None:
    """Advances a ring's head. Retires the slot there, and the oldest slots, whose frame stacks use it."""
    heads[env] += 1
    position = heads[env] % kinds.shape[1]
    ages[env, position] = age
    for ahead in range(position, position + stack):
        kinds[env, ahead if ahead < kinds.shape[1] else ahead - kinds.shape[1]] = NO_STEP


@lean_kernel
def _draw(kinds: Array, heads: Array, streams: Array, slots: Array) -> None:
    used = found = 0
    for env in range(len(heads)):
        used = max(used, min(heads[env], kinds.shape[1]))
    while found < len(slots):
        for i in range(found, len(slots)):
            slots[i, 0], slots[i, 1] = (
                integer(streams[0], 0, len(kinds) - 1),
                integer(streams[0], 0, used - 1),
            )
            prefetch(kinds, slots[i, 0], slots[i, 1])
        for i in range(found, len(slots)):  # slots that hold no step are drawn again
            slots[found, 0], slots[found, 1] = slots[i, 0], slots[i, 1]
            found += kinds[slots[i, 0], slots[i, 1]] != NO_STEP


@inlined
def unstack(frames: Array, ages: Array, env: int, newest: int, out: Array, row: int) -> None:
    stack = out.shape[1]
    for depth in range(stack):
        # A stack that reaches back before its episode repeats the first frame.
        back = min(stack - 1 - depth, ages[env, newest]) if depth < stack - 1 else 0
        frame, copy = frames[env, newest - back], out[row, depth]  # below 0 wraps around
        for j in range(len(frame)):
            copy[j] = frame[j]


@lean_kernel
def gather(rings: Any, slots: Array, n_step: int, gamma: float, out: Any) -> None:
    frames, actions, rewards, kinds, ages = rings
    obs, action, reward, next_obs, discount = out
    length = kinds.shape[1]
    for i in range(len(slots)):
        later = min(
            i + 16, len(slots) - 1
        )  # waiting for memory is most of the cost, so it is asked for early
        for position in slots[later, 1], min(slots[later, 1] + n_step, length - 1):
            prefetch(kinds, slots[later, 0], position)
            prefetch(frames, slots[later, 0], position)
        env, first = slots[i, 0], slots[i, 1]
        position, factor, ended = first, 1.0, False
        for player in range(reward.shape[1]):
            position, factor, total = first, 1.0, np.float32(0)
            for _ in range(n_step):
                total = np.float32(total + factor * rewards[env, position, player])
                ended = kinds[env, position] == TERMINAL_STEP
                factor *= gamma
                position = position + 1 if position + 1 < length else 0
                if ended or kinds[env, position] == NO_STEP:
                    break
            reward[i, player] = total
        discount[i] = 0.0 if ended else factor
        for j in range(action.shape[1]):
            action[i, j] = actions[env, first, j]
        unstack(frames, ages, env, first, obs, i)
        unstack(frames, ages, env, position, next_obs, i)


def _rows(obs: Array) -> Array:
    """A batch of observations as flat rows for the kernels. Structured records are viewed as bytes."""
    rows = obs.reshape(len(obs), -1)
    return rows.view(np.uint8) if obs.dtype.names else rows


class Column(NamedTuple):
    shape: tuple[int, ...] = ()
    dtype: DTypeLike = np.float32


class Gatherer(Struct):
    """Binds `gather` to one buffer and one batch's arrays, so that a kernel can call it for any buffer."""

    frames: Array
    actions: Array
    rewards: Array
    kinds: Array
    ages: Array
    obs: Array
    action: Array
    reward: Array
    next_obs: Array
    discount: Array

    def __init__(self, rings: tuple[Array, ...], out: tuple[Array, ...]) -> None:
        self.frames, self.actions, self.rewards, self.kinds, self.ages = rings
        self.obs, self.action, self.reward, self.next_obs, self.discount = out

    @method
    def gather(self, slots: Slots, n_step: int, gamma: float) -> None:
        rings = self.frames, self.actions, self.rewards, self.kinds, self.ages
        gather(
            rings, slots, n_step, gamma, (self.obs, self.action, self.reward, self.next_obs, self.discount)
        )


class HasRings(Stateful):
    """Saves rings of slots beside what is `stored`. The part of a ring not yet written is never touched."""

    def written(self) -> dict[str, Array]:
        """The part of each ring that has been written, by name."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | self.written()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        names = self.written().keys()
        super().load_state_dict({name: value for name, value in state.items() if name not in names})
        written = self.written()  # which follows from the heads, and those are loaded now
        require_alike(written, {name: value for name, value in state.items() if name in names})
        for name, ring in written.items():
            ring[:] = state[name]


class Replay(Struct, HasRings):
    """A uniform replay buffer. With `stack` above 1, an observation's first axis is frames, oldest first."""

    kinds: Annotated[Array, types.uint8[:, :]]
    heads: Indices  # how many slots each ring has ever written
    streams: Streams
    stack: int
    beta: float  # how fully the importance weights undo any bias in the draws
    stored = {"heads": "heads", "streams": "streams"}

    def __init__(
        self,
        capacity: int,
        envs: int,
        obs: Column,
        action: Column,
        seed: int,
        stack: int = 1,
        reward_shape: tuple[int, ...] = (),
    ) -> None:
        self.columns, self.stack, self.beta = (obs, action, Column(reward_shape)), stack, 1.0
        slots = (envs, max(math.ceil(capacity / envs), 2) + stack)
        # Sampling mostly waits for memory, so a slot is laid out to touch few cache lines.
        frame = _rows(np.zeros((stack, math.prod(obs.shape) // stack), obs.dtype))[0]
        self.frames = aligned_zeros((*slots, len(frame)), frame.dtype)
        rest = [
            ("actions", np.int32 if action.dtype == np.int64 else action.dtype, (math.prod(action.shape),)),
            ("rewards", np.float32, (math.prod(reward_shape),)),
            ("kinds", np.uint8),
            ("ages", np.uint8),  # earlier frames of the same episode that a stack may use
        ]
        records = np.zeros(slots, np.dtype(rest, align=True))
        self.actions, self.rewards, self.kinds, self.ages = (records[name] for name in RINGS[1:])
        self.rings = self.frames, self.actions, self.rewards, self.kinds, self.ages
        self._room: Any = ()
        self.heads = np.zeros(envs, np.int64)
        self.streams = make_streams([seed])

    def add(self, obs: Array, action: Array, step: Step) -> None:
        n = len(obs)
        outcome = (
            _rows(step.obs),
            step.reward.reshape(n, -1),
            step.terminated,
            step.truncated,
            step.valid,
        )
        add_steps(self.rings, self.heads, self.stack, _rows(obs), action.reshape(n, -1), outcome)
        self.added()

    def size_in_bytes(self) -> int:
        """The size of the buffer when it is full. Memory is taken only as it is written to."""
        return self.frames.nbytes + self.kinds.size * self.kinds.strides[1]

    def cut(self) -> None:
        """Ends every episode where it stands, as a time limit would."""
        for env in range(len(self.heads)):
            _advance(self.kinds, self.ages, self.heads, env, self.stack, 0)
        self.added()

    def sample(self, count: int, n_step: int, gamma: float) -> Sample:
        self.draw(slots := np.empty((count, 2), np.int64), weight := np.empty(count, np.float32))
        return self.gather(slots, n_step, gamma, weight)

    # Prioritised replay overrides these three methods.

    @method
    def draw(self, slots: Slots, weight: Vector) -> None:
        _draw(self.kinds, self.heads, self.streams, slots)
        for i in range(len(weight)):
            weight[i] = 1

    @method
    def added(self) -> None:
        """A hook that is called whenever the rings' heads have moved."""

    @method
    def prioritise(self, slots: Slots, errors: Vector) -> None:
        """A hook that receives the errors of the sampled items."""

    def gather(self, slots: Array, n_step: int, gamma: float, weight: Array) -> Sample:
        """Builds a sample of n-step transitions from these slots. The next call overwrites its arrays."""
        if not self._room or len(self._room[0][0]) != len(slots):
            self._room = self.reserve_batch(len(slots))
        sample, out = self._room
        gather(self.rings, slots, n_step, gamma, out)
        return Sample._make((*sample, weight, slots))

    def reserve_batch(self, n: int) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
        """Allocates a sample's arrays. Returns them, and views of them as rows for the `gather` kernel."""
        obs_column, action_column, reward_column = self.columns
        obs, next_obs = (aligned_zeros((n, *obs_column.shape), obs_column.dtype) for _ in range(2))
        action = np.empty((n, *action_column.shape), action_column.dtype)
        reward = np.empty((n, *reward_column.shape), np.float32)
        discount = np.empty(n, np.float32)
        frames, next_frames = (_rows(each).reshape(n, self.stack, -1) for each in (obs, next_obs))
        rows = frames, action.reshape(n, -1), reward.reshape(n, -1), next_frames, discount
        return (obs, action, reward, next_obs, discount), rows

    def written(self) -> dict[str, Array]:
        return {name: self.used(ring) for name, ring in zip(RINGS, self.rings, strict=True)}

    def used(self, ring: Array) -> Array:
        """The part of an array by environment and position that the heads have reached."""
        return ring[:, : self.heads.max() + 1]
