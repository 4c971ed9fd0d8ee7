# Q-learning on the flipping chain.
train: {steps: 100000}
env: {num_envs: 4}
agent: {lr: 0.1}
schedule:
  epsilon: {end: 0.05, length: 0.8}
