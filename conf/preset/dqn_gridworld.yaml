# DQN on a grid world from one-hot cells, with a linear network or any other.
train: {steps: 200000}
env: {num_envs: 16}
eval: {every: 0}          # undiscounted returns would choose a policy that is safe and slow
agent: {gamma: 0.95, lr: 0.01, n_step: 1, tau: 0.05, replay: {capacity: 200000}}
schedule:
  epsilon: {end: 0.3, length: 0.5}
