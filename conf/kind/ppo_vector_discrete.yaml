# Many passes over each rollout, since an outside environment's steps are dear.
agent:
  return_spread: 1.0
  update_every: 1024      # with shorter rollouts, the policy can settle before it has met a rare reward
  batch_size: 64
  epochs: 10
