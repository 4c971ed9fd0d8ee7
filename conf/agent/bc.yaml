# Behaviour cloning: learns to do what the recorded episodes did.
# It takes any action space, keeps to masks, and needs no rewards. Its `loss` is the negative log-likelihood
# of the logged actions.
defaults: [_offline, _self_]
_target_: rlrun.agents.bc.BC
best_share: 1.0           # The share of the episodes to learn from, taking those with the highest returns.
log_std: -1.5             # The log of the standard deviation of continuous actions, which is not learned.
