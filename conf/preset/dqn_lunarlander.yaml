# DQN on LunarLander-v3.
train: {steps: 99000}
eval: {every: 11000, selection_episodes: 10}
agent:
  gamma: 0.995
  n_step: 5
  update_every: 2
  dueling: true
  normalise_obs: true
  normalise_reward: true
network:
  hidden: [128, 128]
