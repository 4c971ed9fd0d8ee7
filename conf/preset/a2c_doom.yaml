# A2C on Doom. It first learns to stop shooting: much entropy keeps it trying until it can aim.
defaults: [_doom, _self_]
train: {steps: 200000}
agent:
  update_every: 128
  gae_lambda: 0.8
  normalise_advantage: true
  entropy_weight: 0.1
  value_weight: 2.0
  max_grad_norm: 5.0
