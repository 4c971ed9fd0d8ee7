# The keys by which deterministic actors explore.
# Actions run from -1 to 1, and are stretched to the environment's bounds. During the warm-up they are
# uniformly random.
defaults: [_off_policy, _self_]
noise: gaussian           # The kind of exploration noise. ou is Ornstein-Uhlenbeck noise, which drifts, and
                          # restarts with each episode.
noise_sigma: 0.1          # The size of the noise at each step, where actions run from -1 to 1.
noise_theta: 0.15         # The share of ou noise that fades at each step.
