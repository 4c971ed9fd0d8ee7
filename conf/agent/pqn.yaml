# Q-learning on many environments at once, with no replay and no target network.
defaults: [_learner, _self_]
_target_: rlrun.agents.pqn.PQN
lr: 0.001
max_grad_norm: 10.0
update_every: 1024        # steps in a rollout
gae_lambda: 0.65          # the lambda of its returns: 0 is one-step Q-learning
batch_size: 128           # steps in an update
epochs: 2                 # passes over each rollout
layer_norm: true          # layer norm before each hidden activation, in place of network.norm
