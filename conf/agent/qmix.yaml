# Q-learning for a team, through a learned mixer of its players' values.
defaults: [_q, _self_]
_target_: rlrun.agents.qmix.QMix
update_every: 8
max_grad_norm: 10.0
mixer: monotonic          # monotonic (QMIX) or sum (VDN)
mixer_width: 32           # of the monotonic mixer's hidden layer
