# Deep Q-learning, with double targets and n-step returns.
# The paper is Mnih et al., 2015, "Human-level control through deep reinforcement learning". The switches
# below combine freely, except for pretrain with distributional. It logs `q` (the mean value of a batch's
# actions), `max_q` (the mean value of the best actions) and `epsilon`.
defaults: [_q, _self_]
_target_: rlrun.agents.dqn.DQN
n_step: 3
update_every: 16
sequence_length: 32       # How many consecutive steps are replayed together, in a network with memory. The
                          # replay then stores 4 bytes a step for each unit of a GRU, or 8 for an LSTM. A
                          # sequence's priority is 0.9 of its largest error plus 0.1 of its mean error.
burn_in: 8                # How many steps before a sequence are run with no gradient, to refresh the stored
                          # memory (Kapturowski et al., 2019).
pretrain: false           # Whether to fit Q to zero first, so that the starting weights favour no action. The
                          # fit uses Adam at 1e-4, on every state of a small world or else on 256 points,
                          # until the mean square is below 1e-6 or for 100,000 updates.
dueling: false            # Whether Q is a state value plus each action's advantage, less the mean advantage
                          # (Wang et al., 2016).
dueling_hidden: []        # The widths of the hidden layers that the value stream and the advantage stream
                          # each have. The paper has [512].
noisy: false              # Whether to explore by learned, factorised noise on every dense layer, in place of
                          # epsilon (Fortunato et al., 2018). Parallel environments share each draw, and
                          # evaluation uses the mean weights.
distributional: false     # Whether to learn a distribution of returns (Bellemare et al., 2017). Its
                          # cross-entropy is both the loss and the priority.
atoms: 51                 # How many returns the distribution is spread over.
v_min: -10.0              # The lowest atom's return. Lower returns are clipped to it. null follows the lowest
                          # discounted return so far, with a margin of a quarter.
v_max: 10.0               # The highest atom's return, or null to follow the highest so far. Both ends are in
                          # the environment's units, except with normalise_reward and normaliser=clipped,
                          # where they are scaled rewards.
