# An update at each step, and enough noise to find the way in a short run.
defaults: [_short_horizon_first, _self_]
agent:
  update_every: 1
  tau: 0.01
  noise_sigma: 0.2
  replay: {capacity: 1000000}
