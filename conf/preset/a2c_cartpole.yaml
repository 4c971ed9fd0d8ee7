# A2C on CartPole-v1.
train: {steps: 200000}
env: {num_envs: 16}
eval: {every: 40000, selection_episodes: 10}
agent:
  normalise_obs: true
  normalise_reward: true
network: {activation: tanh}
