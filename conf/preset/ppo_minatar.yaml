# PPO on any MinAtar game, with long rollouts and large batches.
defaults: [_minatar, _self_]
train: {steps: 20000000}
agent:
  lr: 0.002
  update_every: 8192
  batch_size: 1024
  epochs: 3
