# Long rollouts from many birds, and a short horizon.
train: {steps: 3000000}
env: {num_envs: 64}
agent:
  lr: 0.002
  gamma: 0.98
  update_every: 4096
