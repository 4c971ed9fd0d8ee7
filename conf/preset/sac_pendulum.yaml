# SAC on Pendulum-v1.
train: {steps: 8000}
eval: {every: 4000, selection_episodes: 10}
agent:
  lr: 0.003
  gamma: 0.98
  n_step: 3
  tau: 0.02
