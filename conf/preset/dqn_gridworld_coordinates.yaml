# DQN on a grid world from (x, y), with no target network. On one-step returns its values would then run away.
defaults: [dqn_gridworld, _self_]
train: {steps: 300000}
agent: {target_update: none, n_step: 2, replay: {capacity: 100000}}
schedule:
  epsilon: {end: 0.1, length: 0.8}
