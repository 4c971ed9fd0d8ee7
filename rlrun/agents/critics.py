"""What DDPG, TD3 and SAC share: critics of an observation and an action, with target copies.

These agents run on PyTorch.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rlrun.agents.base import Setup
from rlrun.agents.bounded import BoundedAgent
from rlrun.agents.off_policy import OffPolicySettings
from rlrun.agents.schedules import Clock
from rlrun.jit import Array
from rlrun.replay.uniform import Sample

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class ContinuousSettings(OffPolicySettings):
    twin_critics: bool

    def needs_torch(self) -> str | None:
        return "this agent"


class ContinuousAgent(BoundedAgent):
    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup, clock)
        names = ["critic", "twin critic"] if self.settings.twin_critics else ["critic"]
        self.critics: list[Any] = [setup.net(name, 1, extra_inputs=setup.action_size) for name in names]
        self.target_critics: list[Any] = [
            setup.net(name, 1, extra_inputs=setup.action_size) for name in names
        ]
        self.critic_optimiser: Any = setup.engine.optimiser(self.critics, self.settings)
        self.actor_optimiser: Any = setup.engine.optimiser([self.policy.actor], self.settings)

    def on_device(self, batch: Sample) -> Sample:
        return Sample(*map(self.policy.actor.tensor, batch))

    def fit_critics(self, batch: Sample, next_value: "Tensor") -> Array:
        """One step of every critic toward reward + discount x next_value. Returns the first one's errors,
        if replay needs them: fetching them waits for the device.
        """
        target = batch.reward + batch.discount * next_value.detach()
        values = [critic(batch.obs, batch.action, learning=True)[:, 0] for critic in self.critics]
        loss: Any = sum((batch.weight * (value - target) ** 2).mean() for value in values)
        self.critic_optimiser.minimise(loss, self.lr)
        self.record(loss=loss, q=values[0].mean())
        errors = (values[0] - target).detach()
        return errors.cpu().numpy() if self.settings.replay.prioritised else errors

    def move_target_critics(self) -> None:
        for target, critic in zip(self.target_critics, self.critics, strict=True):
            target.follow(critic, self.settings.tau)


def lowest_value(critics: list[Any], obs: "Tensor", actions: "Tensor") -> "Tensor":
    """Taking the lower of two estimates offsets the optimism of maximising (Fujimoto et al., 2018)."""
    first, *others = (critic(obs, actions)[:, 0] for critic in critics)
    return first.minimum(others[0]) if others else first
