# DQN on MountainCar-v0. Random actions miss the flag, so it explores by holding each tanh policy for an episode.
train: {steps: 100000}
env: {num_envs: 2}
eval: {every: 20000, selection_episodes: 30}
agent:
  lr: 0.003
  update_every: 400
  gradient_steps: 100
  normalise_obs: true
  normalise_reward: true
network: {activation: tanh}
schedule:
  epsilon: {shape: constant, start: 0.01}
