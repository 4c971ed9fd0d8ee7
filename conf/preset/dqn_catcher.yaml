# These settings catch every fruit after a few seconds of training.
train: {steps: 300000}
agent:
  lr: 0.002
  gamma: 0.98
  n_step: 5
  update_every: 32
  tau: 0.02
schedule:
  epsilon: {start: 0.3, end: 0.005}
