# The keys that REINFORCE, A2C and PPO share.
# One optimiser minimises the policy's loss, plus value_weight times the critic's squared error, minus
# entropy_weight times the entropy. Weights start orthogonal, with a small last layer, so the first policy is
# nearly uniform. Continuous actions are Gaussian, with a learned spread that does not depend on the
# observation. The environment gets them clipped to its bounds, while learning sees them unclipped. These
# agents log `policy_loss`, `value_loss`, `entropy` and `explained_variance`.
defaults: [_learner, _self_]
max_grad_norm: 0.5
update_every: 2048        # The steps gathered for each round of learning. A rollout is this number divided by
                          # env.num_envs, rounded up.
entropy_weight: 0.01      # The weight of the entropy bonus, which schedule.entropy scales. A negative weight
                          # makes the policy decisive, so that its greedy play is what it has practised.
value_weight: 0.5         # The weight of the critic's squared error.
normalise_advantage: true # Whether to standardise the advantages in each batch.
log_std: 0.0              # The log of the starting standard deviation of continuous actions.
bound_penalty: 0.0        # The weight of a penalty on the squared distance of an action's mean beyond a
                          # bound. Without it, no gradient leads back from far outside.
squash: false             # Whether tanh keeps an action's mean within its bounds, as in an offline policy.
shared_network: null      # Whether actor and critic are one network. With null, they are one only for images.
