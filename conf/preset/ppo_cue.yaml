# PPO with an LSTM. A rollout is long enough to hold whole episodes.
train: {steps: 80000}
env: {num_envs: 32}
network: {name: lstm}
agent:
  lr: 0.003
  gae_lambda: 1.0
  update_every: 2048
  shared_network: true
