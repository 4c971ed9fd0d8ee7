# Q-learning on a grid world. The rate falls to 0, which averages out slips.
train: {steps: 400000}
env: {num_envs: 16}
eval: {every: 0}          # undiscounted returns would choose a policy that is safe and slow
agent: {gamma: 0.95, lr: 0.1}
schedule:
  epsilon: {end: 0.5, length: 0.5}
