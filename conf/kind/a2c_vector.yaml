# Short rollouts, for more updates.
agent:
  return_spread: 1.0
  update_every: 64
  gae_lambda: 0.9
  entropy_weight: 0.003
