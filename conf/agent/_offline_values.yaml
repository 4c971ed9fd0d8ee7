# The keys that TD3+BC and IQL share.
defaults: [_learner, _offline, _self_]
normalise_reward: true
n_step: 1                 # How many rewards are summed before bootstrapping. With more than 1, the values
                          # lean towards those of whoever made the log.
tau: 0.01                 # The share of the way that a soft update moves the target networks.
