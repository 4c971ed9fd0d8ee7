# Proximal policy optimisation.
# The paper is Schulman et al., 2017, "Proximal Policy Optimization Algorithms". The clip range is
# schedule.clip. This PPO does not clip the value loss, or stop early on the KL divergence. It also logs `kl`,
# `clip_fraction` and `clip`. Dropout and batch norm are on in an update and off while acting, which moves the
# ratio away from 1 before any learning, so prefer network.norm=layer.
defaults: [_actor_critic, _self_]
_target_: rlrun.agents.ppo.PPO
optimiser_eps: 1.0e-5
gae_lambda: 0.95          # GAE's lambda (Schulman et al., 2016): 0 trusts the critic after one step, and 1
                          # uses all the rollout's rewards.
sequence_length: 32       # The most steps that a gradient goes back through, in a network with memory. A
                          # minibatch is then cut from shuffled sequences.
batch_size: 256           # The most steps in one update. A rollout is split into batches of even size.
epochs: 4                 # Passes over each rollout.
