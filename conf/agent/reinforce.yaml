# Policy gradients from whole episodes.
defaults: [_actor_critic, _self_]
_target_: rlrun.agents.reinforce.Reinforce
lr: 0.003
update_every: 1024
normalise_advantage: null # null follows baseline, since standardising also subtracts one
baseline: true            # subtract a learned value from each return
