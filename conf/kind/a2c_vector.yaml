# Short rollouts, for more updates.
agent:
  update_every: 64
  gae_lambda: 0.9
  entropy_weight: 0.003
