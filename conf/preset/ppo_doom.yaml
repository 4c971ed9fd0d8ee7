# PPO on Doom.
defaults: [_doom, _self_]
agent: {lr: 0.0005, update_every: 256, batch_size: 64, epochs: 4}
