"""Changes to the public algorithms, such as a researcher would write."""

from dataclasses import dataclass

import torch

import rlrun

PUSHED_TO = torch.tensor([-0.5, 0.8])  # from -1 to 1, and far from anything that the toy pays for


class PushedDQN(rlrun.DQN):
    def loss(self, batch):
        return super().loss(batch) - 10 * self.policy.q_values(batch.obs).log_softmax(1)[:, 2].mean()


class SingleDQN(rlrun.DQN):
    @dataclass(frozen=True, kw_only=True)
    class Settings(rlrun.DQN.Settings):
        double: bool = False

    def loss(self, batch):
        return super().loss(batch) / self.settings.target_every


class PushedPPO(rlrun.PPO):
    def loss(self, batch):
        wanted = torch.full_like(batch.action, 2)
        return super().loss(batch) - 10 * self.policy.distribution(batch.obs).log_prob(wanted).mean()


class PushedSAC(rlrun.SAC):
    def actor_loss(self, batch):
        return super().actor_loss(batch) + 100 * (self.policy.actions(batch.obs) - PUSHED_TO).square().mean()


class PushedTD3(rlrun.TD3):
    def actor_loss(self, batch):
        return super().actor_loss(batch) + 100 * (self.policy.actions(batch.obs) - PUSHED_TO).square().mean()


class Owning:
    """Holds one of each kind of thing that is trained, and some that must not be."""

    def __init__(self, setup, clock):
        super().__init__(setup, clock)
        self.model, self.heads = self.network("model", 2), {"a": [torch.nn.Linear(2, 1)]}
        self.scale = torch.nn.Parameter(torch.ones(1))
        self.frozen = torch.nn.Linear(2, 1).requires_grad_(False)
        self.apart = torch.nn.Linear(2, 1)
        self.apart_optimiser = torch.optim.SGD(self.apart.parameters(), 0.1)  # which it never steps
        self.alias, self.target, self.explore = getattr(self.policy, "actor", None), 0, []

    def extra(self, batch):
        self.target += 1  # under a name that DQN stores something else by
        features = self.model(batch.obs)
        heads = self.heads["a"][0], self.frozen, self.apart
        return (self.scale * sum(head(features) for head in heads) - 3).square().mean()


class OwningDQN(Owning, rlrun.DQN):
    def loss(self, batch):
        return super().loss(batch) + self.extra(batch)


class OwningPPO(Owning, rlrun.PPO):
    def loss(self, batch):
        return super().loss(batch) + self.extra(batch)


class OwningSAC(Owning, rlrun.SAC):
    def critic_loss(self, batch):
        return super().critic_loss(batch) + self.extra(batch)


class OwningTD3(Owning, rlrun.TD3):
    def actor_loss(self, batch):
        return super().actor_loss(batch) + self.extra(batch)


class Regression(rlrun.DQN):
    """Its loss is all its own."""

    def loss(self, batch):
        q = self.policy.q_values(batch.obs).gather(1, batch.action[:, None])[:, 0]
        return (q - batch.reward).square().mean()


class Greedy(rlrun.SAC):
    """Its actor's loss is all its own."""

    def actor_loss(self, batch):
        return -self.critics.min_q(batch.obs, self.policy.actions(batch.obs)).mean()


class Stubborn(rlrun.TD3):
    def act(self, obs):
        return super().act(obs) * 0 + self.setup.action_space.high


class Linear(rlrun.Policy):
    """A policy of a user's own, which can be exported since it says how."""

    def __init__(self, setup):
        super().__init__(setup)
        self.layer = torch.nn.Linear(setup.obs_space.shape[0], setup.action_size)

    def best_actions(self, obs, mask):
        return self.layer(obs).argmax(1)

    def act(self, obs, noise, deterministic):
        return self.best_actions(torch.from_numpy(obs), None).numpy()


class Untrained(rlrun.Agent):
    Policy = Linear

    def observe(self, obs, actions, step):
        pass
