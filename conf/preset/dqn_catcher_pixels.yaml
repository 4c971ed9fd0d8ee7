# A 16x16 screen and a small CNN, to learn in under a minute on a CPU.
train: {steps: 100000}
eval: {every: 25000, selection_episodes: 10}
env:
  obs: pixels
  num_envs: 16
  frame_skip: 3
  frame_stack: 2
  pixels: {size: 16}
network:
  convs: [[16, 4, 2], [16, 3, 2]]
  hidden: [64]
agent:
  lr: 0.002
  gamma: 0.95
  batch_size: 64
  tau: 0.02
schedule:
  epsilon: {start: 0.3, end: 0.005}
