# One reward ends a long crossing. Long returns and slower learning keep the chicken from giving up on it.
defaults: [_pqn_minatar, _self_]
eval: {selection_episodes: 5}
agent: {lr: 0.0005, gae_lambda: 0.85}
schedule:
  epsilon: {end: 0.05, length: 0.3}
