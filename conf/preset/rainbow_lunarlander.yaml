# The atoms span a crash and a landing.
train: {steps: 300000}
eval: {every: 30000}
env: {num_envs: 16}
network: {hidden: [128, 128]}
agent:
  lr: 0.002
  gamma: 0.995
  v_min: -150.0
  v_max: 250.0
  n_step: 8
  update_every: 16
  tau: 0.02
  normalise_obs: true
