# The field's usual PPO, with shorter rollouts, a narrower first policy and ReLUs, which start faster.
defaults: [_short_horizon_first, _self_]
agent:
  return_spread: 1.0
  update_every: 512
  gae_lambda: 0.9
  batch_size: 64
  epochs: 10
  entropy_weight: 0.0
  log_std: -0.5
