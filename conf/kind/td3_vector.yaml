# TD3's actor and targets move at every other update, so each move is larger.
defaults: [ddpg_vector, _self_]
agent: {lr: 0.002, tau: 0.02, target_noise: 0.1}
