# An update as soon as a few episodes have ended.
defaults: [_short_horizon_first, _self_]
network: {activation: tanh}
agent:
  update_every: 256
  entropy_weight: 0.001
