# DDPG made steady by twin critics, a delayed actor and target noise.
# The paper is Fujimoto et al., 2018, "Addressing Function Approximation Error in Actor-Critic Methods".
defaults: [ddpg, _self_]
twin_critics: true
actor_delay: 2
target_noise: 0.2
