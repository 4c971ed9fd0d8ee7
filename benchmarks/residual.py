"""A network as a user writes one."""

from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, obs_shape: tuple[int, ...], outputs: int, width: int = 64) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(obs_shape[0], width), nn.Linear(width, outputs)
        layers = nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)
        self.block = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        return self.last(x + self.block(x))
