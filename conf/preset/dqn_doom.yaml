# DQN on Doom.
defaults: [_doom, _self_]
agent: {batch_size: 64, update_every: 8, tau: 0.05}
schedule:
  epsilon: {length: 0.3}
