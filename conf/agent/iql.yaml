# Implicit Q-learning: learns from recorded episodes to do better than they did, for choices or numbers.
# The paper is Kostrikov et al., 2022, "Offline Reinforcement Learning with Implicit Q-Learning". It logs `q`,
# `value_loss` and `actor_loss`, and its `loss` is the sum of the two critics' squared errors.
defaults: [_offline_values, _self_]
_target_: rlrun.agents.iql.IQL
lr: 0.003
expectile: 0.7            # The expectile of Q that V fits. 0.5 gives the value of whoever made the log, and
                          # values near 1 that of the best logged actions.
beta: 0.5                 # How strongly the actor prefers actions with a high advantage. Unlike in the paper,
                          # advantages are first divided by their root mean square in the batch.
log_std: -1.5             # The log of the standard deviation of continuous actions, which is not learned.
