# Deep Q-learning, with double targets and n-step returns.
defaults: [_q, _self_]
_target_: rlrun.agents.dqn.DQN
n_step: 3
update_every: 16
sequence_length: 32       # with memory: consecutive steps that are replayed together
burn_in: 8                # with memory: steps before those, which only refresh the stored memory
pretrain: false           # first fit Q to zero, so that the starting weights favour no action
dueling: false            # the last layer gives a state value and each action's advantage
dueling_hidden: []        # with dueling: widths of hidden layers that each of those two streams has to itself
noisy: false              # explore by learned noise on the dense layers, in place of epsilon
distributional: false     # learn a distribution of returns, by cross-entropy
atoms: 51                 # returns that the distribution is spread over
v_min: -10.0              # the lowest of them; null finds it from the rewards so far
v_max: 10.0               # and the highest: together they should span the discounted returns
