# Advantage actor-critic: one update on each short rollout.
defaults: [_actor_critic, _self_]
_target_: rlrun.agents.a2c.A2C
update_every: 160
normalise_advantage: false
gae_lambda: 1.0           # 0 trusts the critic after one step; 1 uses the rollout's rewards
sequence_length: 32       # with memory: the most steps that a gradient goes back through
