# A long horizon, so that a slow drift towards the edge is seen to be fatal.
train: {steps: 98000}
eval: {every: 7000, selection_episodes: 100}
agent:
  lr: 0.002
  gamma: 0.997
  n_step: 10
  update_every: 4
  dueling: true
  normalise_obs: true
  normalise_reward: true
schedule:
  epsilon: {length: 0.2}
