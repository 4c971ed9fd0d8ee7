# Two frames of 42x42 and a small CNN, to learn in under half an hour on one core.
train: {steps: 1800000}
eval: {every: 300000, selection_episodes: 10}
env:
  obs: pixels
  frame_skip: 2
  frame_stack: 2
  pixels: {size: 42}
network:
  convs: [[16, 4, 2], [16, 4, 2]]
  hidden: [128]
  centre_pixels: true
agent:
  gamma: 0.95
  n_step: 4
  update_every: 32
  batch_size: 64
  tau: 0.02
  replay: {capacity: 500000}
schedule:
  epsilon: {start: 0.3, end: 0.005, length: 0.05}
