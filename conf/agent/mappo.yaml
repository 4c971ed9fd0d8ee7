# PPO for several players, with a critic that sees the whole team's state.
# The paper is Yu et al., 2022, "The Surprising Effectiveness of PPO in Cooperative, Multi-Agent Games". The
# players share one policy and one critic, and each learns from its own rewards. Beside a player's own
# observation, the critic sees the environment's `state()`, or else every player's observation. `batch_size`
# counts single players' steps.
defaults: [ppo, _self_]
_target_: rlrun.agents.mappo.MAPPO
