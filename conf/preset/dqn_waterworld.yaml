# These settings win every game, which is all that the expected return depends on.
train: {steps: 300000}
agent:
  lr: 0.002
  gamma: 0.95
  update_every: 32
  tau: 0.02
schedule:
  epsilon: {start: 0.3, end: 0.005}
