# PPO on Doom. Only some seeds learn to aim in this many steps; DQN is reliable.
defaults: [_doom, _self_]
agent: {lr: 0.0005, update_every: 256, batch_size: 64, epochs: 4}
