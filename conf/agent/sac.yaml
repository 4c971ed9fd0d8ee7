# Soft actor-critic, for continuous actions.
# The paper is Haarnoja et al., 2018, "Soft Actor-Critic Algorithms and Applications". Its critics, warm-up
# and metrics are those of DDPG, and it also logs `entropy` and `temperature`. The temperature shares the one
# learning rate. Entropy is measured on actions from -1 to 1. With n_step above 1, only the last state's
# entropy counts.
defaults: [_off_policy, _critics, _self_]
_target_: rlrun.agents.sac.SAC
update_every: 2
noise: none               # Extra noise on the policy's own draws in training. ou is Ornstein-Uhlenbeck noise,
                          # which drifts.
noise_sigma: 0.1          # The size of the noise at each step, where actions run from -1 to 1.
noise_theta: 0.15         # The share of ou noise that fades at each step.
temperature: 0.2          # The starting weight of the entropy.
learn_temperature: true   # Whether to adjust the temperature so that the entropy nears target_entropy.
target_entropy: null      # The entropy to aim for. null means entropy_per_number for each number in an
                          # action.
entropy_per_number: -1.0  # The target entropy for each number in an action. A lower one gives more precise
                          # actions, and explores less.
