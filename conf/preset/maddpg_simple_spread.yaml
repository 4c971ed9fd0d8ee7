# MADDPG on simple_spread, with continuous actions.
train: {steps: 50000}
env: {options: {continuous_actions: true}}
eval: {every: 25000}
agent: {gamma: 0.9, n_step: 3, normalise_obs: true, update_every: 8, noise_sigma: 0.3, actor_lr_factor: 1.0}
