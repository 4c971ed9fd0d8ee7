# What REINFORCE, A2C and PPO share.
defaults: [_learner, _self_]
max_grad_norm: 0.5
update_every: 2048        # steps gathered for each round of learning
entropy_weight: 0.01      # reward for keeping the policy uncertain, which schedule.entropy scales; below 0 it is a cost
value_weight: 0.5         # weight of the critic's squared error
normalise_advantage: true # standardise the advantages in each batch
log_std: 0.0              # log of the first standard deviation of continuous actions
bound_penalty: 0.0        # weight of the square of how far an action's mean lies beyond a bound, where it would stick
shared_network: null      # one network for actor and critic; null shares it for images only
