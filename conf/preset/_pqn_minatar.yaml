# The settings of PQN's paper, without its convolution.
defaults: [_minatar, _self_]
agent:
  update_every: 2048
  batch_size: 256
schedule:
  epsilon: {end: 0.02}
