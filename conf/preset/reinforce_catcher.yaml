# A modest learning rate: at 0.005, a policy that has learned can collapse.
train: {steps: 1000000}
env: {num_envs: 64}
agent:
  lr: 0.002
  gamma: 0.97
