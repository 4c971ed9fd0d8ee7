# An update at each step, on layers that a CPU keeps up with.
defaults: [_short_horizon_first, _self_]
network: {hidden: [128, 128], norm: layer}
agent:
  update_every: 1
  warmup_steps: 200
  tau: 0.01
  return_spread: 5.0
  entropy_per_number: -2.0  # with more noise in training, the best action keeps too far from a cliff
  replay: {capacity: 1000000}
schedule:
  lr: {shape: constant}   # a rate that fades ends a short run's learning before the policy has found its balance
