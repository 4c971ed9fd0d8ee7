# An update as soon as a few episodes have ended.
defaults: [_short_horizon_first, _self_]
network: {activation: tanh}
agent:
  return_spread: 1.0
  update_every: 256
  entropy_weight: 0.001
