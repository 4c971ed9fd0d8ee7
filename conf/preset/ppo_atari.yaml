# PPO on an emulator, with the usual settings for Atari.
defaults: [_emulator, _self_]
env: {num_envs: 8}
agent: {lr: 0.00025, update_every: 1024, epochs: 4, batch_size: 256}
schedule:
  clip: {shape: linear, start: 0.1}
