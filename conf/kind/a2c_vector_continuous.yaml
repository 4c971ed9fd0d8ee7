# Short rollouts, for more updates. With ReLUs, one unusual rollout can ruin the policy.
defaults: [_short_horizon_first, _self_]
network: {activation: tanh}
agent:
  update_every: 64
  gae_lambda: 0.9
  entropy_weight: 0.005
  log_std: -0.5
