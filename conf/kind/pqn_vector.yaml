# Short rollouts and longer exploration, since an outside environment has few copies.
defaults: [_short_horizon_first, _self_]
agent:
  update_every: 128
  batch_size: 32
  gae_lambda: 0.8
schedule:
  epsilon: {length: 0.3}
