"""A network as a user writes it."""

import torch


class Centres(torch.nn.Module):
    """Its running mean is a plain tensor, and no buffer."""

    def __init__(self, obs_shape, outputs):
        super().__init__()
        self.layer, self.mean = torch.nn.Linear(obs_shape[0], outputs), torch.zeros(obs_shape)

    def forward(self, obs):
        if torch.is_grad_enabled():
            self.mean = 0.9 * self.mean + 0.1 * obs.mean(0)
        return self.layer(obs - self.mean)
