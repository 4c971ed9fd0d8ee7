"""A2C, the synchronous form of A3C (Mnih et al., 2016): one policy-gradient step on each short rollout."""

from rlrun.agents.actor_critic import RolloutAgent, RolloutSettings
from rlrun.replay.rollout import Experience


class A2C(RolloutAgent):
    Settings = RolloutSettings

    def learn(self, experience: Experience) -> None:
        self.update(experience)
