# Five-step returns and a short horizon master the game in two million steps.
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
