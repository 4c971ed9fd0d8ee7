# A point takes spin built up over several hits: a long horizon, and priorities to replay the rare wins.
train: {steps: 8000000}
env: {num_envs: 64, frame_skip: 2}
agent:
  lr: 0.002
  gamma: 0.995
  n_step: 10
  update_every: 64
  tau: 0.02
  replay: {capacity: 400000, prioritised: true}
schedule:
  epsilon: {start: 0.3, end: 0.005}
