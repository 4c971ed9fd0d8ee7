# Costs come at every frame, so the horizon is short and rewards are scaled.
train: {steps: 1000000}
agent:
  lr: 0.002
  gamma: 0.95
  n_step: 5
  update_every: 32
  tau: 0.02
  normalise_reward: true
  replay: {capacity: 400000}
schedule:
  epsilon: {start: 0.3, end: 0.005}
