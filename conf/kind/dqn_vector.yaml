# Frequent updates, since an outside environment's steps are dear.
defaults: [_short_horizon_first, _self_]
agent:
  update_every: 4
  dueling: true
