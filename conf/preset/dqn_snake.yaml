# Five-step returns carry the reward for food back along the way to it.
train: {steps: 2000000}
agent:
  lr: 0.002
  gamma: 0.98
  n_step: 5
  update_every: 32
  tau: 0.02
  replay: {capacity: 400000}
schedule:
  epsilon: {start: 0.3, end: 0.005}
