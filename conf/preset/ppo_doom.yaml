# PPO on Doom. A strong critic and much entropy keep it shooting until it has learned to aim.
defaults: [_doom, _self_]
train: {steps: 30000}
eval: {every: 10000}
agent:
  update_every: 512
  batch_size: 128
  epochs: 8
  gae_lambda: 0.8
  entropy_weight: 0.05
  value_weight: 2.0
  max_grad_norm: 5.0
