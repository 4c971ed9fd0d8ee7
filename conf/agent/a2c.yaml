# Advantage actor-critic: one update on each short rollout.
# The paper is Mnih et al., 2016, "Asynchronous Methods for Deep Reinforcement Learning".
defaults: [_actor_critic, _self_]
_target_: rlrun.agents.a2c.A2C
update_every: 160
normalise_advantage: false
gae_lambda: 1.0           # GAE's lambda (Schulman et al., 2016): 0 trusts the critic after one step, and 1
                          # uses all the rollout's rewards.
sequence_length: 32       # The most steps that a gradient goes back through, in a network with memory.
