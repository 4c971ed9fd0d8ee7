# These settings make learning the same in any units.
env:
  scale_actions: true
agent:
  normalise_obs: true
  normalise_reward: true
  normaliser: invariant
  max_grad_norm: null     # clipping would hide the batch that holds a rare large reward
