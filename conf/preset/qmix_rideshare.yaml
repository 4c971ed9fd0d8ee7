# QMIX on ride-sharing.
train: {steps: 1000000}
eval: {episodes: 1000, selection_episodes: 500}
agent:
  lr: 0.002
  warmup_steps: 2000
  update_every: 32
  target_update: none     # there is no next state to value
  normalise_obs: true
  normalise_reward: true
  mixer_width: 64
  replay: {capacity: 10000}
schedule:
  epsilon: {start: 0.5, end: 0.05, length: 0.3}
