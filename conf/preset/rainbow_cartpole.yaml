# A return cannot pass 1 / (1 - gamma).
train: {steps: 80000}
eval: {every: 8000, selection_episodes: 50}
agent:
  lr: 0.002
  v_min: 0.0
  v_max: 100.0
  n_step: 10
  update_every: 16
  tau: 0.03
  normalise_obs: true
