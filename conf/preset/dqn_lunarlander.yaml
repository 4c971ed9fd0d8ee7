# DQN on LunarLander-v3.
train: {steps: 99000}
eval: {every: 33000, selection_episodes: 10}
agent:
  n_step: 8
  update_every: 4
  dueling: true
  normalise_obs: true
  normalise_reward: true
network:
  hidden: [128, 128]
