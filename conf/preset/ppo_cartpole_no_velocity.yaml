# PPO with an LSTM for each of actor and critic, on CartPole without velocities.
train: {steps: 100000}
network:
  name: lstm
  hidden: []
  memory: {head: [64]}
agent:
  gamma: 0.98
  gae_lambda: 0.8
  update_every: 256
  epochs: 20
  entropy_weight: 0.0
  normalise_obs: true
  normalise_reward: true
schedule:
  clip: {shape: linear}
