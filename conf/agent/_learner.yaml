# The keys that all agents that train a network on rewards share.
defaults: [_network, _self_]
gamma: 0.99               # The discount for each step.
normalise_reward: false   # Whether to divide rewards by the running spread of discounted returns.
return_spread: 1.0        # The standard deviation that discounted returns are scaled to.
reward_clip: null         # Clips rewards to plus or minus this number for learning, in the environment's
                          # units, before any scaling.
