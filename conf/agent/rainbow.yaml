# DQN with all six of Rainbow's parts.
# The paper is Hessel et al., 2018, "Rainbow: Combining Improvements in Deep Reinforcement Learning".
defaults: [dqn, _self_]
double: true
dueling: true
noisy: true
distributional: true
n_step: 3
update_every: 32
replay:
  prioritised: true
