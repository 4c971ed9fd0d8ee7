# The key lies further from the door than in DoorKey, so the search takes more entropy.
defaults: [_ppo_minigrid_locked, _self_]
agent: {lr: 0.0015, entropy_weight: 0.1}
