# DDPG made steady by twin critics, a delayed actor and target noise.
defaults: [ddpg, _self_]
twin_critics: true
actor_delay: 2
target_noise: 0.2
