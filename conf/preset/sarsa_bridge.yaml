# SARSA takes the settings of Q-learning here.
defaults: [q_learning_bridge, _self_]
