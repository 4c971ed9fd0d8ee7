# With one update on each rollout, ReLUs can carry an action's mean past a bound for good. tanh does not.
defaults: [_short_horizon_first, _self_]
network: {activation: tanh}
agent:
  update_every: 64
  gae_lambda: 0.9
  entropy_weight: 0.001
  log_std: -0.5
