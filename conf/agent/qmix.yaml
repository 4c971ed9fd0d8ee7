# Q-learning for a team, through a learned mixer of its players' values.
# The paper is Rashid et al., 2018. It learns from the team's reward, and the team's value never falls when
# one player's value rises.
defaults: [_q, _self_]
_target_: rlrun.agents.qmix.QMix
update_every: 8
max_grad_norm: 10.0
mixer: monotonic          # How the players' values are combined: monotonic is QMIX, and sum is VDN (Sunehag
                          # et al., 2018).
mixer_width: 32           # The width of the monotonic mixer's hidden layer.
