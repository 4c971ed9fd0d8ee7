# How deterministic actors explore.
defaults: [_off_policy, _self_]
noise: gaussian           # exploration: gaussian, or ou (Ornstein-Uhlenbeck), which drifts
noise_sigma: 0.1          # its size at each step, where actions span -1 to 1
noise_theta: 0.15         # share of ou noise that fades at each step
