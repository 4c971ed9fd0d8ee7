# Policy gradients from whole episodes.
# The paper is Williams, 1992. It updates once its finished episodes hold update_every steps, so episodes must
# end. An episode that is still running carries over to the next update.
defaults: [_actor_critic, _self_]
_target_: rlrun.agents.reinforce.Reinforce
lr: 0.003
update_every: 1024
normalise_advantage: null # null follows agent.baseline, because standardising also subtracts a baseline.
baseline: true            # Whether to subtract a learned value from each return. Without it, there is no
                          # value to bootstrap from at a time limit.
