# Frequent updates, since an outside environment's steps are dear.
agent:
  return_spread: 1.0
  gae_lambda: 0.7
  entropy_weight: 0.02
  update_every: 512
  batch_size: 64
  epochs: 10
