# These settings catch every fruit after a few seconds of training.
train: {steps: 600000}
env: {num_envs: 64}
agent:
  lr: 0.003
  gamma: 0.98
  update_every: 1024
  gae_lambda: 0.9
