# A robot's steps are dear, and with few environments their episodes end, and are relabelled, sooner.
defaults: [sac_vector, _goals, _self_]
env: {num_envs: 4}
agent: {lr: 0.002, gamma: 0.97, n_step: 2, gradient_steps: 2, return_spread: 2.0, temperature: 0.05}
schedule:
  discount: {length: 15000}
