# A greedy policy with no memory gets stuck in the maze, so evaluation keeps epsilon's random actions.
train: {steps: 250000}
eval: {every: 62500, deterministic: false}
env:
  frame_stack: 2
  pixels: {size: 16, grey: false}
network:
  convs: [[16, 4, 2], [16, 3, 2]]
  hidden: [64]
agent:
  gamma: 0.95
  n_step: 5
  batch_size: 64
  update_every: 32
  tau: 0.02
schedule:
  epsilon: {end: 0.2, length: 0.3}
