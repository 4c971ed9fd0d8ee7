# Many passes over each rollout, since an outside environment's steps are dear.
agent:
  update_every: 512
  batch_size: 64
  epochs: 10
  normalise_obs: true
  normalise_reward: true
