# DQN on CartPole-v1.
train: {steps: 49000}
eval: {every: 3500}
agent:
  lr: 0.002
  n_step: 10
  update_every: 4
  dueling: true
  normalise_obs: true
  normalise_reward: true
schedule:
  epsilon: {length: 0.2}
