# These settings catch every fruit after a few seconds of training.
train: {steps: 300000}
env: {num_envs: 64}
agent:
  lr: 0.002
  gamma: 0.98
