# DQN on a grid world from (x, y), with no target network. On one-step returns its values would then run away.
defaults: [dqn_gridworld, _self_]
train: {steps: 400000}
agent: {target_update: none, n_step: 2, replay: {capacity: 100000}}
schedule:
  epsilon: {end: 0.02, length: 0.7}
