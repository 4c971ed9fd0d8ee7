# A2C on Doom. It sees each step once, so batch norm has to make the small monster stand out from the unchanging room.
# Much entropy keeps it shooting until it can aim.
defaults: [_doom, _self_]
train: {steps: 100000}
env: {num_envs: 8}
network: {norm: batch}
agent:
  lr: 0.0007
  gamma: 0.9
  update_every: 64
  gae_lambda: 0.8
  normalise_advantage: true
  entropy_weight: 0.1
  value_weight: 2.0
  max_grad_norm: 5.0
