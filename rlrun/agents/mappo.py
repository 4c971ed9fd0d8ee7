"""MAPPO (Yu et al., 2022): PPO for a team, whose players' critic sees more than each of them does.

The loss is PPO's. independent.py makes each player one more environment, and adds the team's state to that
player's observation, as a part that only the critic reads.
"""

from rlrun.agents.ppo import PPO


class MAPPO(PPO):
    central_critic = True
