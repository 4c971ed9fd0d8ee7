# Q-learning for a team, whose value is the sum of its players'.
defaults: [qmix, _self_]
mixer: sum
