# Three-step returns and a short horizon master the game. Replay keeps every step, so that early crashes stay in view.
train: {steps: 1000000}
eval: {selection_episodes: 16}
agent:
  lr: 0.002
  gamma: 0.97
  n_step: 3
  update_every: 32
  tau: 0.02
  dueling: true
  normalise_obs: true
  replay: {capacity: 2000000}
schedule:  # random moves keep showing the bird how to recover
  epsilon: {start: 0.3, end: 0.04}
