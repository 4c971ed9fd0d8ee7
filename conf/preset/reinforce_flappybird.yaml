# Updates wait for whole episodes, so they thin out as the bird improves.
train: {steps: 6000000}
env: {num_envs: 64}
agent:
  lr: 0.005
  gamma: 0.97
  entropy_weight: 0.003
