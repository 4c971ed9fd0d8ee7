# Eight steps from each of 64 birds in an update.
train: {steps: 6000000}
env: {num_envs: 64}
agent:
  lr: 0.003
  gamma: 0.98
  update_every: 512
  gae_lambda: 0.9
