# A2C on Doom. In this many steps it learns only to stop shooting. DQN learns to aim.
defaults: [_doom, _self_]
agent: {lr: 0.001, update_every: 32}
