# A bonus from E-values (DORA): counts that also know what is unexplored ahead.
_target_: rlrun.agents.explore.evalues.EValues
use: action               # action: a bonus on each action's value; reward: on the reward; lll: see lll.yaml
bonus: sqrt               # of the generalised count n. sqrt: 1/sqrt(n); inverse: 1/n; ucb: sqrt(2 ln(steps)/n)
lll_on: softmax           # the random rule that lll follows: softmax, or epsilon
weight: 1.0               # the bonus's size, or lll's temperature; schedule.bonus scales it
with_epsilon: null        # also take random actions; null does with use=reward, or if a key of schedule.epsilon is typed
gamma: 0.9                # how far ahead E looks; 0 gives plain counts
counter: auto             # table, network, or auto: a table wherever the states are finitely many
lr: 0.2                   # the table's learning rate
network:
  hidden: [64, 64]        # its dense layers; the rest is as in the agent's network
  lr: 0.0001              # its learning rate
  optimiser: adam         # adam, rmsprop or sgd
  optimiser_eps: 1.0e-8   # keeps Adam's and RMSprop's divisor above zero
  max_grad_norm: null     # gradients longer than this are shortened to it
  momentum: 0.0           # for rmsprop and sgd
  target_every: 10        # steps between copies to its target network
  update_every: 8         # steps between batches from replay, besides the update on each fresh step; 0 for none
  batch_size: 32          # steps in such a batch
  capacity: 100000        # steps that its replay holds
