"""Environments with the habits of their authors. Unless it says otherwise, the best return of each is 10."""

import argparse
import math
import os
import random
import subprocess
import sys
import time
import weakref
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import WrapperSpec
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import rlrun
from rlrun.config.library import Library
from rlrun.envs.gym import probe
from rlrun.training.building.compose import compose
from tests.outside import Cued
from tests.teams import Team

LIBRARY = Library()
BRIEF = ["train.steps=400", "eval.episodes=2", "eval.every=0", "env.num_envs=2", "tracking.video_frames=0"]


def on(name):
    """The words that choose an environment of this module."""
    if isinstance(found := globals()[name], type) and issubclass(found, Team):
        return ["env=pettingzoo", f"env.id={__name__}:{name}"]
    return ["env=gym", f"env.factory={__name__}:{name}"]


def configured(name, words=""):
    probe.forget()
    small = "device=cpu threads=1 env.num_envs=4 eval.episodes=20 train.steps=20000"
    return compose([*on(name), *small.split(), *words.split()], LIBRARY)


class Reader(rlrun.Agent):
    """Names the largest of what it sees. It plays Cued perfectly, so any lower score is the runner's."""

    class Policy(rlrun.Policy):
        def act(self, obs, noise, deterministic):
            return obs.argmax(1)

    def observe(self, obs, actions, step):
        pass


READER = f"agent=random agent._target_={__name__}.Reader"


# Masks


class Alternating(gym.Env):
    """Action 0 pays 1, and from step `first` on it is forbidden at odd steps. Action 1 pays 0.1."""

    observation_space, action_space = Box(0, 1, (2,)), Discrete(2)

    def __init__(self, first=0):
        self.first = first

    def show(self):
        self.mask = np.int8([self.time < self.first or self.time % 2 == 0, 1])
        return np.ones(2, np.float32), {"action_mask": self.mask} if self.time >= self.first else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.illegal = 0
        return self.show()

    def step(self, action):
        self.time, self.illegal = self.time + 1, self.illegal + (not self.mask[action])
        obs, info = self.show()
        return obs, 0.1 if action else 1.0, self.time == 20, False, info | {"illegal": self.illegal}


class Greedy(rlrun.Agent):
    """Always wants action 0, and keeps to a mask as the manual says."""

    masks = True

    class Policy(rlrun.Policy):
        def act(self, obs, noise, deterministic):
            return self.setup.allowed(np.tile([1.0, 0.0], (len(obs), 1)), obs).argmax(1)

    def observe(self, obs, actions, step):
        pass


class Careless(Greedy):
    class Policy(rlrun.Policy):
        def act(self, obs, noise, deterministic):
            return np.zeros(len(obs), np.int64)


ON, OFF = np.int8([1, 1, 1]), np.int8([0, 1, 0])
SAMPLE_MASKS = {
    "bits": (MultiBinary(3), np.int8([0, 2, 1])),
    "dials": (MultiDiscrete([3, 3]), (ON, OFF)),
    "tuple": (Tuple([Discrete(3), Discrete(3, start=4)]), (None, OFF)),
    "dict": (Dict(a=Discrete(3), b=MultiBinary(2)), {"a": OFF, "b": np.int8([2, 0])}),
    "mixed": (Tuple([Box(-1, 1, (1,)), Discrete(3)]), (None, OFF)),
}


class SampleMask(Cued):
    """Its mask is as `action_space.sample(mask=)` takes it. It notes the actions that it is given."""

    def __init__(self, form):
        (self.action_space, self.mask), self.taken = SAMPLE_MASKS[form], []

    def pay(self, action):
        self.taken.append(action)
        return 0.0

    def info(self):
        return {"action_mask": self.mask}


class Shifts(Team):
    """A player's action 0 is forbidden at odd steps, from step `first` on. `a` leaves after `a_leaves` steps.

    Each step pays a player 1, less its illegal moves. A player sees the time.
    """

    def __init__(self, first=0, a_leaves=20, continuous=False):
        self.first, self.a_leaves = first, a_leaves
        self.sees = self.all(Box(0, 20, (1,)))
        self.does = self.all(Box(-1, 1, (1,)) if continuous else Discrete(2))

    def show(self, names):
        self.mask = np.int8([self.time < self.first or self.time % 2 == 0, 1])
        info = {"action_mask": self.mask} if self.time >= self.first else {}
        return {name: np.float32([self.time]) for name in names}, dict.fromkeys(names, info)

    def reset(self, seed=None, options=None):
        self.agents, self.time = ["a", "b"], 0
        return self.show(self.agents)

    def step(self, actions):
        assert list(actions) == self.agents
        rewards = {name: float(np.ndim(action) or self.mask[action]) for name, action in actions.items()}
        self.time += 1
        ended = {name: self.time >= (self.a_leaves if name == "a" else 20) for name in actions}
        self.agents, (obs, infos) = [name for name in actions if not ended[name]], self.show(actions)
        return obs, rewards, ended, dict.fromkeys(actions, False), infos


# Copies


class InClass(Cued):
    shared = [0]
    cue = property(lambda self: self.shared[0], lambda self, cue: self.shared.__setitem__(0, cue))


class Ledger(Cued):
    """Its class keeps the books, which are paid out only at the last of 40 steps."""

    books = []

    def reset(self, seed=None, options=None):
        self.books.clear()
        return super().reset(seed)

    def step(self, action):
        obs, reward, *_ = super().step(action)
        self.books.append(reward)
        return obs, sum(self.books) / 4 * (self.steps == 40), self.steps == 40, False, {}


THE_ONE = Cued()


def same_instance():
    return THE_ONE


def same_inside_new_wrappers():
    return gym.wrappers.TimeLimit(THE_ONE, 50)


class InFile(Cued):
    """Keeps its cue in a file of the current folder, named by `index`."""

    metadata = {"render_modes": ["rgb_array"]}

    def __init__(self, index=0, render_mode=None):
        super().__init__(render_mode)
        self.path = Path(f"cue-{index}").resolve()

    cue = property(
        lambda self: int(self.path.read_text() or 0), lambda self, cue: self.path.write_text(str(cue))
    )

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


class Licensed(InFile):
    """Fails if another live copy, in any process, has its number."""

    def __init__(self, index=0, render_mode=None):
        super().__init__(index, render_mode)
        self.seat = Path(f"seat-{index}").resolve()
        self.seat.touch(exist_ok=False)

    def close(self):
        self.seat.unlink(missing_ok=True)


class Listening(Cued):
    """Holds its seat until it is dropped, as an open socket or file does."""

    metadata = {"render_modes": ["rgb_array"]}
    seats = weakref.WeakValueDictionary()

    def __init__(self, index=0, render_mode=None):
        super().__init__(render_mode)
        assert index not in self.seats
        self.seats[index] = self

    render = InFile.render


class Days(Cued):
    """Each reset moves on to the next of 20 days, and day n pays n times over."""

    day = -1

    def reset(self, seed=None, options=None):
        self.day = (self.day + 1) % 20
        return super().reset(seed)

    def pay(self, action):
        return self.day * super().pay(action)


class DarkMornings(Days):
    """Its days differ only at their last step."""

    def pay(self, action):
        return 10 * super().pay(action) * (self.steps == 9)


class NoisyRewindingDays(Days):
    """Any seed takes it to the start of its data."""

    def reset(self, seed=None, options=None):
        self.day = self.day if seed is None else -1
        return super().reset(seed)


class RewindingDays(NoisyRewindingDays):
    """All that it shows comes from its data."""

    def draw(self):
        self.cue = (self.day + self.steps) % 3


class RewindingTeam(Shifts):
    """Day n pays n at each step. It reports the day in each player's info."""

    def show(self, names):
        return super().show(names)[0], {name: {"day": self.day} for name in names}

    def reset(self, seed=None, options=None):
        self.day = self.day + 1 if seed is None else 0
        return super().reset()

    def step(self, actions):
        obs, rewards, *rest = super().step(actions)
        return obs, dict.fromkeys(rewards, self.day), *rest


class OwnGenerator(Cued):
    """An ordinary one, whose chance is not in `np_random`."""

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.steps = 0
        self.draw()
        return self.observe(), {}

    def draw(self):
        self.cue = int(self.rng.integers(3))


class PassesOnSeed(Cued):
    """An ordinary one that seeds a simulator, from `np_random` when it is given no seed."""

    def reset(self, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        self.rng, self.steps = (
            np.random.default_rng(self.np_random.integers(10**9) if seed is None else seed),
            0,
        )
        self.draw()
        return self.observe(), {}

    draw = OwnGenerator.draw


class Stamped(Cued):
    """An ordinary one, but for a part that says when it was seen."""

    observation_space = Dict(cue=Cued.observation_space, clock=Box(0, np.inf, (), np.float64))

    def observe(self):
        return {"cue": super().observe(), "clock": np.float64(time.perf_counter())}


class LateChance(Cued):
    """It first draws from np.random at its last step."""

    def pay(self, action):
        return super().pay(action) + (np.random.random() if self.steps == 9 else 0)


class GlobalChance(Cued):
    def __init__(self, generator, seeds_it):
        self.generator, self.seeds_it = generator, seeds_it

    def reset(self, seed=None, options=None):
        if self.seeds_it and seed is not None:
            {"numpy": np.random, "python": random}[self.generator].seed(seed % 2**32)
        return super().reset(seed)

    def draw(self):
        self.cue = int(3 * {"numpy": np.random, "python": random}[self.generator].random())


class FreshEntropy(Cued):
    """An episode with no seed draws a new generator from the system. Its noise shows that at once."""

    def reset(self, seed=None, options=None):
        self.np_random = np.random.default_rng(seed)
        return super().reset(seed)

    def observe(self):
        return 0.9 * super().observe() + np.float32(0.1 * self.np_random.random(3))


class Noisy(Cued):
    """A sensor whose noise follows no seed."""

    def observe(self):
        return 0.9 * super().observe() + np.float32(0.1 * np.random.default_rng().random(3))


class Counted(Cued):
    """Its class counts what every copy does, which disturbs none."""

    calls = 0

    def draw(self):
        Counted.calls += 1
        super().draw()


class Wearing(Cued):
    """Each copy breaks at its 40th step, alone too."""

    wear = 0

    def pay(self, action):
        self.wear += 1
        return super().pay(action) / (self.wear < 40)


class Table(Cued):
    """It has no observation beyond its time limit."""

    def observe(self):
        return super().observe() if self.steps <= 5 else None


gym.register("FiveRows-v0", Table, max_episode_steps=5)


class Slow(Counted):
    def step(self, action):
        time.sleep(0.015)
        return *super().step(action)[:2], False, False, {}


# Wrappers and time limits


def normalised():
    return gym.wrappers.TimeLimit(gym.wrappers.NormalizeObservation(Cued()), 50)


class Lasting(Cued):
    """Pays 1 at each of its `length` steps."""

    def __init__(self, length=math.inf):
        self.length = length

    def step(self, action):
        obs, *_ = super().step(action)
        return obs, 1.0, self.steps >= self.length, False, {}


class Balancing(Lasting):
    """It ends early at a wrong move."""

    def step(self, action):
        is_wrong, (obs, reward, ended, *rest) = action != self.cue, super().step(action)
        return obs, reward, ended or is_wrong, *rest


def limited(steps=20):
    return gym.wrappers.TimeLimit(Lasting(), steps)


gym.register("TwentySteps-v0", Lasting, max_episode_steps=20)
gym.register("FiftySteps-v0", Lasting, max_episode_steps=50)


gym.register(
    "RepeatedFourTimes-v0",
    Lasting,
    max_episode_steps=20,
    additional_wrappers=(WrapperSpec("Repeat", f"{__name__}:Repeat", {"times": 4}),),
)


class Repeat(gym.Wrapper, gym.utils.RecordConstructorArgs):
    def __init__(self, env, times):
        gym.utils.RecordConstructorArgs.__init__(self, times=times)
        super().__init__(env)
        self.times = times

    def step(self, action):
        total = 0.0
        for _ in range(self.times):
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            if terminated or truncated:
                break
        return obs, total, terminated, truncated, info


class Heater(Cued):
    action_space = Box(16, 32, (1,))

    def pay(self, action):
        return -abs(float(action[0]) - 20)


# Observations, info and the command line


class Declares(Cued):
    """From step `first` on it returns `obs`, whatever its `space` says."""

    def __init__(self, space, obs, first=0):
        self.observation_space, self.obs, self.first = space, obs, first

    def observe(self):
        return self.obs if self.steps >= self.first else self.observation_space.low


class Blackout(Cued):
    """Its last observation is `last`. With `cut`, the episode ends by a time limit."""

    def __init__(self, last="blank", cut=False):
        self.last, self.cut = {"blank": np.full(3, np.nan), "none": None, "empty": []}[last], cut

    def step(self, action):
        obs, reward, over, _, info = super().step(action)
        return self.last if over else obs, reward, over and not self.cut, over and self.cut, info


class Metered(Cued):
    """Step n costs n, and its last step nothing."""

    def info(self):
        return {"bill": self.steps % 10 if self.steps else 1000}


class OwnFlags(Cued):
    def __init__(self):
        parser = argparse.ArgumentParser()
        parser.add_argument("--bonus", type=float, default=0)
        self.bonus = parser.parse_args().bonus


class Chatty(Cued):
    def __init__(self):
        print("from Python")
        os.write(1, b"from native code\n")
        subprocess.run([sys.executable, "-c", "print('from a child')"], check=True)


class Colours(Team):
    """Both players name the colour of an image, ten times."""

    def __init__(self, side=32, continuous=False):
        self.sees = self.all(Box(0, 255, (side, side, 3), np.uint8))
        self.does = self.all(Box(-1, 1, (3,)) if continuous else Discrete(3))

    def show(self):
        self.cue, image = int(self.rng.integers(3)), np.zeros(self.sees["a"].shape, np.uint8)
        image[..., self.cue] = 255
        return self.all(image)

    def reset(self, seed=None, options=None):
        self.rng, self.time, self.agents = np.random.default_rng(seed), 0, ["a", "b"]
        return self.show(), self.all({})

    def step(self, actions):
        named = {name: np.argmax(action) if np.ndim(action) else action for name, action in actions.items()}
        rewards, self.time = {name: float(named[name] == self.cue) for name in actions}, self.time + 1
        self.agents = self.agents if self.time < 10 else []
        return self.show(), rewards, self.all(self.time == 10), self.all(False), self.all({})
