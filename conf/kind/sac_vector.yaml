# An update at each step, on layers that a CPU keeps up with.
defaults: [_short_horizon_first, _self_]
network: {hidden: [128, 128]}
agent:
  update_every: 1
  tau: 0.01
  n_step: 2
  entropy_per_number: -2.0
  replay: {capacity: 1000000}
schedule:
  lr: {shape: constant}   # a rate that fades ends a short run's learning before the policy has found its balance
