# DQN with all six of Rainbow's parts.
defaults: [dqn, _self_]
double: true
dueling: true
noisy: true
distributional: true
n_step: 3
update_every: 32
replay:
  prioritised: true
