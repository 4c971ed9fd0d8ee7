# A2C on an emulator, with the usual settings for Atari.
defaults: [_emulator, _self_]
env: {num_envs: 16}
agent: {lr: 0.0007, optimiser: rmsprop, optimiser_eps: 1.0e-5, update_every: 80, value_weight: 0.25, gae_lambda: 1.0, normalise_advantage: false}
schedule:
  lr: {shape: constant}
