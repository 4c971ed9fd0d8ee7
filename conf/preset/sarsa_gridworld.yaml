# SARSA on a grid world. It learns the policy that it plays, so epsilon is small, and high first values explore.
defaults: [q_learning_gridworld, _self_]
agent: {first_q: 1.0}
schedule:
  epsilon: {start: 0.05, end: 0.0, length: 0.8}
