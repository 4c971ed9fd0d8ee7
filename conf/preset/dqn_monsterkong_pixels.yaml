# Eight frames to a step and a 48x48 screen: enough to learn to dodge fireballs on a CPU.
train: {steps: 100000}
eval: {every: 25000, selection_episodes: 10}
env:
  frame_skip: 8
  frame_stack: 2
  pixels: {size: 48}
network:
  convs: [[16, 6, 3], [16, 4, 2]]
  hidden: [64]
agent:
  gamma: 0.95
  normalise_reward: true
  batch_size: 64
  update_every: 32
  tau: 0.02
schedule:
  epsilon: {end: 0.1, length: 0.3}
