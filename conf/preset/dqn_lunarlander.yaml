# DQN on LunarLander-v3.
train: {steps: 198000}
eval: {every: 18000}
agent:
  gamma: 0.995
  n_step: 5
  update_every: 4
  dueling: true
  normalise_obs: true
  normalise_reward: true
network:
  hidden: [128, 128]
