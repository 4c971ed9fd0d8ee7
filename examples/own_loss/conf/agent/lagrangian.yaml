# PPO under a constraint.
defaults: [ppo, _last_is_best@_global_, _self_]
_target_: lagrangian.Lagrangian
cost: ???                 # the name of a number in `info`
limit: ???                # the most that the cost may sum to in an episode, on average
multiplier_lr: 0.005      # how fast the multiplier follows the excess
