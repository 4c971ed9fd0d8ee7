# DQN on an emulator, with the usual settings for Atari.
defaults: [_emulator, _self_]
agent:
  lr: 0.0001
  loss: huber
  max_grad_norm: 10.0
  batch_size: 32
  warmup_steps: 20000
  update_every: 4
  overlap: true
  target_update: hard
  target_every: 1000
schedule:
  epsilon: {end: 0.01}
  lr: {shape: constant}
