# Proximal policy optimisation.
defaults: [_actor_critic, _self_]
_target_: rlrun.agents.ppo.PPO
optimiser_eps: 1.0e-5
gae_lambda: 0.95          # 0 trusts the critic after one step; 1 uses the rollout's rewards
sequence_length: 32       # with memory: the most steps that a gradient goes back through
batch_size: 256           # steps in an update
epochs: 4                 # passes over each rollout
