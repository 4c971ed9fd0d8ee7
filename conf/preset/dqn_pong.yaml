# A point takes spin built up over several hits: a long horizon, and priorities to replay the rare wins.
# The gain from one hit is small, so at a higher learning rate the policy settles for endless rallies.
train: {steps: 16000000}
eval: {selection_episodes: 50}
env: {num_envs: 64, frame_skip: 2}
agent:
  lr: 0.0005
  gamma: 0.995
  n_step: 6
  update_every: 64
  tau: 0.02
  dueling: true
  replay: {capacity: 1000000, prioritised: true}
schedule:
  epsilon: {start: 0.3, end: 0.02, length: 0.05}
