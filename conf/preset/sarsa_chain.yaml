# SARSA takes the settings of Q-learning here.
defaults: [q_learning_chain, _self_]
