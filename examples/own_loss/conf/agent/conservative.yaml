# DQN with a conservative penalty.
defaults: [dqn, _self_]
_target_: conservative.Conservative
alpha: 0.01               # weight of the penalty
