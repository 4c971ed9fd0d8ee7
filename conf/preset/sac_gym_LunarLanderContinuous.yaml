# With a shorter horizon or shorter returns, the lander often settles for hovering.
train: {steps: 400000}
eval: {every: 50000}
env: {num_envs: 16}
network: {hidden: [128, 128]}
agent:
  lr: 0.002
  gamma: 0.997
  n_step: 8
  tau: 0.02
  warmup_steps: 10000
  normalise_obs: true
