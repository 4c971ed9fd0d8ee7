# An update at each step, on layers that a CPU keeps up with.
network: {hidden: [128, 128]}
agent:
  update_every: 1
  tau: 0.01
  normalise_obs: true
  replay: {capacity: 1000000}
schedule:
  lr: {shape: constant}   # a rate that fades ends a short run's learning before the policy has found its balance
