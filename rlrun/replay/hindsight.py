"""Hindsight replay (Andrychowicz et al., 2017): a step also teaches about goals that were reached after it.

Beside each slot of a replay, this keeps a few such goals with their rewards and endings. A goal is kept as
the distance to the slot whose `achieved_goal` it is, which is newer, and so outlives it.
"""

from typing import Annotated, Any

import numpy as np
from numba import types

from rlrun.compiler.jit import Array
from rlrun.compiler.streams import Streams, integer, make_streams, uniform
from rlrun.compiler.structs import Indices, Matrix, Struct, Vector, method
from rlrun.envs.hindsight import ACHIEVED, DESIRED, GOALS_PER_STEP, Relabelled
from rlrun.replay.uniform import NO_STEP, STEP, TERMINAL_STEP, HasRings, Replay, Slots, unstack

Bytes = Annotated[Array, types.uint8[:, :, ::1]]
RINGS = ("ahead", "rewards", "kinds", "added")


class Goals(Struct, HasRings):
    """The other goals of a replay's steps. `relabel` puts them into a batch that was gathered from it."""

    share: float
    clip: float  # the largest size of a reward
    ends_from: float  # a reward this high ends the task, in an environment with no method that says so
    streams: Streams
    # These three are by environment, position and goal. `ahead` is 0 until the step's episode has ended.
    ahead: Annotated[Array, types.int16[:, :, ::1]]
    rewards: Annotated[Array, types.float32[:, :, :, ::1]]  # the last axis has the steps of an n-step return
    kinds: Annotated[Array, types.uint8[:, :, :, ::1]]
    added: Matrix  # what the agent added to each step's reward, such as a bonus. It holds for any goal.
    places: Indices  # where the achieved and the desired goal begin in a frame, and their length, in bytes
    frames: Bytes  # these two are the replay's
    ages: Annotated[Array, types.uint8[:, :]]
    obs: Bytes  # these four are the batch's
    next_obs: Bytes
    reward: Vector
    discount: Vector

    stored = {"streams": "streams", "ends_from": "ends_from"}

    def __init__(
        self, buffer: Replay, batch: tuple[Array, ...], share: float, n_step: int, clip: float, seed: int
    ) -> None:
        self.buffer, self.frames, self.ages = buffer, buffer.frames, buffer.ages
        self.share, self.streams = share, make_streams([seed])
        self.clip, self.ends_from, self.added = clip, np.inf, np.zeros(buffer.kinds.shape, np.float32)
        self.ahead = np.zeros((*buffer.kinds.shape, GOALS_PER_STEP), np.int16)
        self.rewards, self.kinds = (
            np.zeros((*self.ahead.shape, n_step), each) for each in (np.float32, np.uint8)
        )
        self.obs, _, reward, self.next_obs, self.discount = batch
        record: Any = buffer.columns[0].dtype
        (_, achieved), (goal, desired) = (record["obs"].fields[name] for name in (ACHIEVED, DESIRED))
        self.reward, self.places = reward.ravel(), np.array([achieved, desired, goal.itemsize], np.int64)

    def forget(self, envs: Array, positions: Array) -> None:
        self.ahead[envs, positions] = 0

    def add(self, env: int, last: int, episode: Relabelled) -> None:
        """Keeps the goals of an episode's steps, the latest of which is at the position `last`."""
        length, n_step = self.ahead.shape[1], self.kinds.shape[3]
        count = min(len(episode.paid), length - self.buffer.stack - 1)  # the ring may hold only its end
        positions = np.arange(last + 1 - count, last + 1) % length
        steps = np.arange(count)[:, None] + np.arange(n_step)
        paid = episode.paid[-count:].clip(-self.clip, self.clip).astype(np.float32)
        self.added[env, positions] = self.buffer.rewards[env, positions, 0] - paid
        self.ahead[env, positions] = episode.ahead[-count:]
        self.rewards[env, positions] = episode.rewards[-count:]
        kinds = np.where(episode.terminated[-count:], TERMINAL_STEP, STEP)
        self.kinds[env, positions] = np.where(steps[:, None] < count, kinds, NO_STEP)

    @method
    def relabel(self, slots: Slots, gamma: float) -> int:
        """Gives each row of the batch another goal, with the chance `share`. Returns how many got one."""
        frames, length, count = self.frames, self.frames.shape[1], 0
        achieved, desired, size = self.places[0], self.places[1], self.places[2]
        for i in range(len(slots)):
            env, first, goal = slots[i, 0], slots[i, 1], integer(self.streams[0], 0, GOALS_PER_STEP - 1)
            if uniform(self.streams[0], 0.0, 1.0) >= self.share or not self.ahead[env, first, goal]:
                continue
            total, factor, steps, ended = 0.0, 1.0, 0, False
            while (
                steps < self.kinds.shape[3] and self.kinds[env, first, goal, steps] != NO_STEP and not ended
            ):
                reward = self.rewards[env, first, goal, steps]
                total += factor * (
                    min(max(reward, -self.clip), self.clip) + self.added[env, (first + steps) % length]
                )
                ended = self.kinds[env, first, goal, steps] == TERMINAL_STEP or reward >= self.ends_from
                factor, steps = factor * gamma, steps + 1
            self.reward[i], self.discount[i] = total, 0.0 if ended else factor
            unstack(frames, self.ages, env, (first + steps) % length, self.next_obs, i)
            source = frames[env, (first + self.ahead[env, first, goal]) % length]
            for depth in range(self.obs.shape[1]):
                for j in range(size):
                    byte = source[achieved + j]
                    self.obs[i, depth, desired + j] = self.next_obs[i, depth, desired + j] = byte
            count += 1
        return count

    def size_in_bytes(self) -> int:
        return sum(getattr(self, name).nbytes for name in RINGS)

    def written(self) -> dict[str, Array]:
        return {name: self.buffer.used(getattr(self, name)) for name in RINGS}
