# For an agent that plays, and starts from an offline agent's policy. Each takes the keys that it has.
agent:
  squash: true            # an offline actor's outputs come before tanh
  shared_network: false
  log_std: -1.5
  noise_sigma: 0.1
  temperature: 0.01
  dueling_hidden: []
schedule:
  anchor: {shape: exponential, start: 10.0, end: 0.0, length: 6000}
  discount: {shape: constant, start: 1.0}   # the critics were fitted with the whole horizon
  epsilon: {start: 0.05}
