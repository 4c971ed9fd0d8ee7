# Q-learning on many environments at once, with no replay and no target network.
# The paper is Gallici et al., 2024, "Simplifying Deep Temporal Difference Learning". It explores only by
# schedule.epsilon, and takes no memory. It logs `q`, `epsilon` and `explained_variance`.
defaults: [_learner, _self_]
_target_: rlrun.agents.pqn.PQN
lr: 0.001
max_grad_norm: 10.0
update_every: 1024        # Steps in a rollout.
gae_lambda: 0.65          # The lambda of the returns, which bootstrap from the best action's value. 0 is
                          # one-step Q-learning.
batch_size: 128           # Steps in an update.
epochs: 2                 # Passes over each rollout.
layer_norm: true          # Whether each hidden activation has layer norm before it, which stands in for a
                          # target network. Turn it off to choose network.norm yourself.
