# The atoms span a crash, and the few pipes within the horizon.
train: {steps: 1000000}
env: {num_envs: 64}
agent:
  lr: 0.002
  gamma: 0.97
  v_min: -5.0
  v_max: 2.5
  atoms: 31
  n_step: 5
  update_every: 64
  tau: 0.02
  replay: {capacity: 1000000}
