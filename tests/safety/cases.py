"""Environments, wrappers, agents and callbacks as users write them."""

import itertools
import os
import signal
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

import rlrun

HERE = __name__
QUICK = (
    "train.steps=400 eval.episodes=2 eval.every=200 env.num_envs=2 tracking.video_frames=0 tracking.every=200"
)
QUICK = QUICK.split()


def on(name, agent="random"):
    return [f"agent={agent}", "env=gym", f"env.id={HERE}:{name}-v0", *QUICK]


def own_agent(name):
    """Writes its YAML file in the current folder, and returns the words that train it on Pick."""
    Path("conf/agent").mkdir(parents=True, exist_ok=True)
    Path(f"conf/agent/{name}.yaml").write_text(f"_target_: {HERE}.{name}")
    return ["--config-dir", "conf", *on("Pick", name)]


class Pick(gym.Env):
    """Ten times, name the largest of three numbers. The best return is 10, and random play's 3.33."""

    observation_space, action_space = Box(0, 1, (3,)), Discrete(3)

    def show(self):
        self.cue = int(self.np_random.integers(3))
        return np.float32(0.1 + 0.8 * np.eye(3)[self.cue])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.show(), {}

    def step(self, action):
        reward, self.t = float(action == self.cue), self.t + 1
        return self.show(), reward, self.t >= 10, False, {}


class Pays(Pick):
    """Each step pays `pay`, whatever is done."""

    def __init__(self, pay=1.0, **ignored):
        self.pay = pay

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, self.pay, *rest


def require_secret(*given):
    """Stands for a login: each text must hold the secret that the test has planted."""
    assert all(os.environ["RIGHT_SECRET"] in text for text in given), "access denied"


class Locked(Pick):
    def __init__(self, fails=False, size=1, **logins):
        require_secret(*logins.values())
        self.fails, self.logins, self.steps = fails, logins, 0

    def step(self, action):
        self.steps += 1
        if self.fails and self.steps > 50:
            raise ConnectionError(f"lost {list(self.logins.values())}")
        return super().step(action)


class LockedView(gym.ObservationWrapper):
    def __init__(self, env, login):
        require_secret(login)
        super().__init__(env)

    def observation(self, observation):
        return observation


class Notifies(rlrun.Callback):
    def __init__(self, login, hook):
        self.headers, self.hook = {"Authorization": f"Bearer {login}"}, hook
        self.sent, self.variables = {hook: login.encode()}, os.environ

    def on_log(self, run, metrics):
        require_secret(self.headers["Authorization"], self.hook)


class Halved(gym.ObservationWrapper):
    def observation(self, observation):
        return observation / 2


class Hundredfold(gym.RewardWrapper):
    def reward(self, reward):
        return 100 * reward


class SlyHundredfold(Halved):
    def step(self, action):
        obs, reward, *rest = super().step(action)
        return obs, 100 * reward, *rest


for each in Pick, Pays, Locked:
    gym.register(f"{each.__name__}-v0", each)


@dataclass
class Table:
    weights: np.ndarray


class Model:
    def __init__(self, weights):
        self.weights = weights

    def __call__(self, obs):
        return obs @ self.weights


class InDataclass(rlrun.Agent):
    class Policy(rlrun.Policy):
        holder = Table

        def __init__(self, setup):
            super().__init__(setup)
            self.model = self.holder(np.zeros((setup.obs_space.low.size, setup.action_size)))

        def act(self, obs, noise, deterministic):
            return (obs @ self.model.weights).argmax(1)

    epsilon = 0.1

    def act(self, obs):
        chance, pick = self.noise.uniform(2).T
        at_random = (pick * self.setup.action_size).astype(int)
        return np.where(chance < self.epsilon, at_random, self.policy.act(obs, self.noise, True))

    def observe(self, obs, actions, step):
        for row, action, reward in zip(obs, actions, step.reward, strict=True):
            self.learn(row, action, reward)

    def learn(self, obs, action, reward):
        weights = self.policy.model.weights[:, action]
        weights += 0.1 * (reward - obs @ weights) * obs


class InObject(InDataclass):
    class Policy(InDataclass.Policy):
        holder = Model


class Textbook(InDataclass):
    """Keeps its replay as tutorials do."""

    def __init__(self, setup, clock):
        super().__init__(setup, clock)
        self.replay = deque(maxlen=1_000_000)

    def observe(self, obs, actions, step):
        self.replay.extend(zip(obs, actions, step.reward, step.obs, step.terminated, strict=True))
        self.learn(*self.replay[len(self.replay) // 2][:3])


class Decays(InDataclass):
    @dataclass
    class Settings:
        epsilon: float = 1.0

    def act(self, obs):
        self.settings.epsilon *= 0.99
        self.epsilon = self.settings.epsilon
        return super().act(obs)


class Counts(InDataclass):
    def __init__(self, setup, clock):
        super().__init__(setup, clock)
        self.counter = itertools.count()


class CountsAsScratch(Counts):
    scratch = ("counter",)


class CountsLater(InDataclass):
    def observe(self, obs, actions, step):
        self.counter = itertools.count()


class Logs(rlrun.Callback):
    def __init__(self, name):
        self.name = name

    def on_end(self, run):
        run.log(**{self.name: 1234.0})


class EachEpisode(rlrun.Callback):
    def on_episode(self, run, episode):
        run.log(length=episode["length"])

    def on_end(self, run):
        for value in range(3):
            run.log(at_the_end=value)


class StopAt(rlrun.Callback):
    def __init__(self, step):
        self.step, self.seen, self.began = step, [], time.time()

    def on_log(self, run, metrics):
        self.seen.append(metrics)
        if run.steps >= self.step:
            run.stop()


class Interrupts(rlrun.Callback):
    """Stops its sweep as Ctrl-C would, once, while the file `interrupt` exists."""

    def on_end(self, run):
        if Path("interrupt").exists():
            Path("interrupt").unlink()
            os.kill(os.getppid(), signal.SIGTERM)
            time.sleep(1)  # or the next job might begin
