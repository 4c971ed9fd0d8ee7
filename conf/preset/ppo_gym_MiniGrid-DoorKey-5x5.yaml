# PPO on DoorKey-5x5.
defaults: [_ppo_minigrid_locked, _self_]
