"""Q-learning with a linear value function. On Discrete observations, which are one-hot, it is a table."""

from dataclasses import dataclass

import numpy as np

from rlrun import Agent, Policy


@dataclass
class Settings:
    lr: float
    gamma: float
    first_weight: float


class Greedy(Policy):
    def __init__(self, setup):
        super().__init__(setup)
        self.weights = np.full((setup.obs_space.low.size, setup.action_size), setup.settings.first_weight)

    def values(self, obs):
        return obs.reshape(len(obs), -1) @ self.weights

    def act(self, obs, noise, deterministic):
        return self.values(obs).argmax(axis=1)


class LinearQ(Agent):
    Settings = Settings
    Policy = Greedy
    actions = ("discrete",)

    def act(self, obs):
        epsilon = self.setup.schedule.epsilon.at(self.clock)
        self.record(epsilon=epsilon)
        chance, pick = self.noise.uniform(2).T
        random_actions = (pick * self.setup.action_size).astype(int)
        return np.where(chance < epsilon, random_actions, self.policy.values(obs).argmax(axis=1))

    def observe(self, obs, actions, step):
        # Only a true end drops the future: an episode that a time limit cut would have gone on.
        future = np.where(step.terminated, 0, self.policy.values(step.obs).max(axis=1))
        targets = step.reward + self.settings.gamma * future
        for i in np.flatnonzero(step.valid):
            weights = self.policy.weights[:, actions[i]]
            error = targets[i] - obs[i].ravel() @ weights
            weights += self.settings.lr * error * obs[i].ravel()
            self.record(loss=error**2)
            self.clock.updates += 1
