# One-hot states are left as they are: scaling would blow up the rare ones.
agent:
  gae_lambda: 0.7
  entropy_weight: 0.02
  update_every: 512
  batch_size: 64
  epochs: 10
  normalise_reward: true
