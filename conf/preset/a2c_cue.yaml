# A2C with an LSTM. A rollout is long enough to hold whole episodes.
train: {steps: 200000}
env: {num_envs: 32}
network: {name: lstm}
agent:
  lr: 0.005
  update_every: 1344
  normalise_advantage: true
  shared_network: true
