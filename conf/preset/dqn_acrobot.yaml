# DQN on Acrobot-v1.
train: {steps: 99000}
env: {num_envs: 4}
eval: {every: 49500}
agent:
  lr: 0.002
  n_step: 2
  update_every: 256
  gradient_steps: 64
  tau: 0.03
  dueling: true
  normalise_obs: true
  normalise_reward: true
network:
  hidden: [128, 128]
schedule:
  epsilon: {start: 0.1, end: 0.01}
