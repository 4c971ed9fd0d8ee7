# A bonus from E-values (DORA): counts that also know what is unexplored ahead.
# E is a second action-value function, learned by SARSA with every reward 0 (Choshen, Fox and Loewenstein,
# 2018). How far E has fallen gives a generalised count n, which stays low while something ahead is
# unexplored. n is at least 1e-8, and for a reward at least 1 - gamma, so that a first visit does not pay a
# fortune. In a small world, a run logs `train/count_correlation`, the correlation of n with the true counts,
# and draws counter.png.
_target_: rlrun.agents.explore.evalues.EValues
use: action               # Where the bonus goes: on each action's value, or on the reward. lll takes the
                          # action with the highest ln f - ln n, where f is its chance under lll_on.
bonus: sqrt               # The bonus for a count n: sqrt is 1/sqrt(n), inverse is 1/n, and ucb is sqrt(2
                          # ln(steps)/n).
lll_on: softmax           # The random strategy that lll follows.
weight: 1.0               # The bonus's size, or lll's temperature; schedule.bonus scales it.
with_epsilon: null        # Whether to take random actions too. null means yes with use=reward, or if you type
                          # a key of schedule.epsilon.
gamma: 0.9                # How far ahead E looks. With 0, a table's n is the number of visits.
counter: auto             # What holds E. In a table, n = ln E / ln(1 - lr). In a network, n = ln 2E / ln(1 -
                          # network.lr). auto takes a table if the states are finitely many.
lr: 0.2                   # The table's learning rate.
network:
  hidden: [64, 64]        # The widths of the counter network's dense layers. Its other layers are like the
                          # agent's.
  lr: 0.0001              # The counter network's learning rate.
  optimiser: adam         # The counter network's optimiser.
  optimiser_eps: 1.0e-8   # The small number that keeps Adam's and RMSprop's divisor above zero.
  max_grad_norm: null     # The largest norm of the counter network's gradients.
  momentum: 0.0           # The momentum of RMSprop or SGD.
  target_every: 10        # Steps between copies to the counter's target network.
  update_every: 8         # Steps between batches from replay, or 0 for none. The counter also learns from
                          # each fresh step.
  batch_size: 32          # The steps in one batch from replay.
  capacity: 100000        # How many steps the counter's replay holds.
