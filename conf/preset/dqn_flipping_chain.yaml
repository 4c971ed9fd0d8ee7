# DQN on the flipping chain.
train: {steps: 100000}
env: {num_envs: 4}
agent: {lr: 0.003, n_step: 1, tau: 0.1}
schedule:
  epsilon: {end: 0.3}
