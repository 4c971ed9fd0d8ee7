# QMIX on simple_spread.
train: {steps: 80000}
eval: {every: 20000}
agent: {gamma: 0.9, n_step: 3, normalise_obs: true, update_every: 4}
schedule:
  epsilon: {end: 0.05, length: 0.3}
