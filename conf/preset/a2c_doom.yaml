# A2C on Doom.
defaults: [_doom, _self_]
agent: {lr: 0.001, update_every: 32}
